"""Pairing synthetic portraits with photographs, and measuring how alike the two sets are."""
