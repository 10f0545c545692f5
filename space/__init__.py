"""The Gradio Space. Start it with `agebias space`."""
