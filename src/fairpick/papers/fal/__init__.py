"""The paper "Fair Active Learning" (Anahideh, Asudeh and Thirumuruganathan)."""
