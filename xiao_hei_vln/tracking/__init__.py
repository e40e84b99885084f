"""Keyframe selection, mask lifting, association and triangulation."""
