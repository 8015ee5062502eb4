"""The drop-in's logger. It is under hivemind's, so the program's settings for that log apply."""

import logging

logger = logging.getLogger("hivemind.hivekad")
