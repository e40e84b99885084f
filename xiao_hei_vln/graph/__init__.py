"""The scene graph: data model, spatial relations, serialization and natural-language queries."""
