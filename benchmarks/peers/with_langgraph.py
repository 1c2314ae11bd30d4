import asyncio
from functools import partial
from typing import TypedDict

from article import RUNS, START, STEPS, ask, ask_async
from langgraph.graph import END, StateGraph


class State(TypedDict):
    title: str
    body: str
    steps_left: int


def graph(ask):
    builder = StateGraph(State)
    for name in ("draft", "review", "revise"):
        builder.add_node(name, partial(ask, name.title()))
    builder.set_entry_point("draft")
    builder.add_edge("draft", "review")
    builder.add_conditional_edges("review", lambda state: "revise" if state["steps_left"] else END)
    builder.add_conditional_edges("revise", lambda state: "review" if state["steps_left"] else END)
    return builder


def config(number):
    return {"configurable": {"thread_id": str(number)}, "recursion_limit": STEPS + 1}


def one():
    from langgraph.checkpoint.sqlite import SqliteSaver

    with SqliteSaver.from_conn_string("state.db") as saver:
        return [graph(ask).compile(checkpointer=saver).invoke(START, config(0))]


async def many():
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async with AsyncSqliteSaver.from_conn_string("state.db") as saver:
        app = graph(ask_async).compile(checkpointer=saver)
        return await asyncio.gather(*(app.ainvoke(START, config(number)) for number in range(RUNS)))


print(*(one() if RUNS == 1 else asyncio.run(many())), sep="\n")
