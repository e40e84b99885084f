"""The scene graph as Model Context Protocol tools."""
