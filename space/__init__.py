"""The Gradio Space. Start it with `agebias space`."""

# On offer by default: a small model that reads a context, and the one that the other tabs use.
MODELS = ("hf:HuggingFaceTB/SmolVLM-500M-Instruct", "siglip")
