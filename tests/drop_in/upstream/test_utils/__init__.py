"""What hivemind's tests import, and its source release leaves out."""
