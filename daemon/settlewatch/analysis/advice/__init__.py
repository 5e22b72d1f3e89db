"""What more protection is worth: more checks, another model, a second feed."""
