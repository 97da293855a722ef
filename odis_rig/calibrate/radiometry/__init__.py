"""How much light arrives: over the field, and in each band."""
