"""What people decide, and the audit trail."""
