"""What the map records beyond its tracks: object identities, events and corrections."""
