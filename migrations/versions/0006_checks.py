"""An item's outcome is worked out from its price's checks and the audit trail, not stored."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.drop_index("ix_audit_market_id", "audit")
    op.create_index("ix_audit_price", "audit", ["market_id", "day"])
    op.create_index("ix_audit_check_id", "audit", ["check_id"])
    op.create_index("ix_audit_at", "audit", ["at"])
    op.execute(
        "UPDATE plan_items SET state = 'open', done_by = NULL, done_at = NULL, note = NULL"
        " WHERE state IN ('confirmed', 'corrected', 'proposed')"
    )
