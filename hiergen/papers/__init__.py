"""The papers that hiergen follows. Each module that sets `PAPER` is one, and is found by being here."""
