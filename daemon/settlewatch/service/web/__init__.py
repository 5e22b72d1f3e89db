"""The pages that analysts work from, and the gate in front of all HTTP."""
