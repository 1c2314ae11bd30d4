version: 1
input:
  type: user_message
  data: {text: Why tide tables matter}
strict: true
output_language: en
replies:
  - frame:
      current_phase: draft
      current_phase_role: writer
      instructions: "Write a blog post of about four sentences on the topic in `data.text`, and give it a title."
      candidate_outputs:
        - next_phase: review
          control_type: transition
          schema_name: post
          artifact_schema:
            type: object
            required: [title, body]
            properties:
              title: {type: string}
              body: {type: string, description: Plain text.}
          description: Have the draft reviewed.
      finish_criteria: []
      output_language: en
      available_control_ops: []
      input_artifact:
        type: user_message
        data: {text: Why tide tables matter}
      control_ir_results: []
    next: review
    type: post
    data:
      title: Why Tide Tables Matter
      body: Tide tables are essential tools for anyone who spends time near the ocean or in coastal areas. They provide crucial information about the tides, including the height, timing, and direction of the water. By understanding the tides, you can plan your activities more effectively, avoid dangerous situations, and even save money on boat rentals or other coastal activities.
  - frame:
      current_phase: review
      current_phase_role: editor
      instructions: "Correct any mistakes in `data.title` and `data.body`, and return the whole post."
      candidate_outputs:
        - next_phase: end
          control_type: finish
          schema_name: post
          artifact_schema:
            type: object
            required: [title, body]
            properties:
              title: {type: string}
              body: {type: string, description: Plain text.}
          description: Finish with the final output.
      finish_criteria: []
      output_language: en
      available_control_ops: []
      input_artifact:
        type: post
        data:
          title: Why Tide Tables Matter
          body: Tide tables are essential tools for anyone who spends time near the ocean or in coastal areas. They provide crucial information about the tides, including the height, timing, and direction of the water. By understanding the tides, you can plan your activities more effectively, avoid dangerous situations, and even save money on boat rentals or other coastal activities.
      control_ir_results: []
    next: end
    type: post
    data:
      title: Why Tide Tables Matter
      body: Tide tables are essential tools for anyone who spends time near the ocean or in coastal areas. They provide crucial information about the tides, including the height, timing, and direction of the water. By understanding the tides, you can plan your activities more effectively, avoid dangerous situations, and even save money on boat rentals or other coastal activities.
output:
  type: rendered_post
  data:
    title: Why Tide Tables Matter
    body: Tide tables are essential tools for anyone who spends time near the ocean or in coastal areas. They provide crucial information about the tides, including the height, timing, and direction of the water. By understanding the tides, you can plan your activities more effectively, avoid dangerous situations, and even save money on boat rentals or other coastal activities.
    html_body: "<p>Tide tables are essential tools for anyone who spends time near the ocean or in coastal areas. They provide crucial information about the tides, including the height, timing, and direction of the water. By understanding the tides, you can plan your activities more effectively, avoid dangerous situations, and even save money on boat rentals or other coastal activities.</p>"
    word_count: 58
