"""What ops do, and where they may do it. The table of ops is `reyn.skill.op_table`."""
