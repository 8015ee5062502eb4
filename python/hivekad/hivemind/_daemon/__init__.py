"""Holds the program `p2pd`, which hivemind starts in place of its Go daemon."""
