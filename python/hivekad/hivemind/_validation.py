"""Runs hivemind's record validators on our node."""

import functools
from typing import Any

from hivemind.dht.crypto import RSASignatureValidator
from hivemind.dht.schema import SchemaValidator
from hivemind.dht.validation import CompositeValidator, DHTRecord

from .. import _native

# A read checks each replica of each subkey again, and a trainer reads its peers' progress all the
# time. The verdicts that are kept take 16 MB at most.
CACHED_VERDICTS = 4096
LARGEST_CACHED_BYTES = 4096


class Validation:
    """Stands in for a validator, and tells the node when that validator's rules grow.

    Python runs on the node's loop, and holds up all its traffic. So the node checks signatures by
    itself, and calls a schema only for the keys that it names.
    """

    def __init__(self, node: _native.Node, validator: Any) -> None:
        self._node = node
        self._checked_keys: set[bytes] | None = set()  # None stands for all.
        self._cached_verdict = functools.lru_cache(CACHED_VERDICTS)(self._verdict)
        self.replace(validator)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.validator, name)

    def replace(self, validator: Any) -> None:
        self.validator = CompositeValidator() if validator is None else validator
        self._follow_rules()

    def extend(self, validators: Any) -> None:
        self.validator.extend(validators)
        self._follow_rules()

    def merge_with(self, other: Any) -> Any:
        has_merged = self.validator.merge_with(other)
        self._follow_rules()
        return has_merged

    def bare_value(self, record: DHTRecord) -> bytes:
        value: bytes = self.validator.strip_value(record)
        # Our node has checked the signature even if the program has no validator for it.
        if b"[owner:" in record.subkey:
            value = RSASignatureValidator._SIGNATURE_RE.sub(b"", value)
        return value

    def _follow_rules(self) -> None:
        rules = [it for it in _leaves(self.validator) if type(it) is not RSASignatureValidator]
        # A program's own validator may depend on the time, or on what it has seen.
        self._has_fixed_rules = all(type(it) is SchemaValidator for it in rules)
        self._cached_verdict.cache_clear()
        if self._checked_keys is None:
            return
        if self._has_fixed_rules and all(it._allow_extra_keys for it in rules):
            keys = {key for it in rules for key in it._key_id_to_field_name} - self._checked_keys
            self._checked_keys |= keys
            if keys:
                self._node.add_raw_validator(self._accepts_schemas_key, keys)
        else:
            self._checked_keys = None
            self._node.add_raw_validator(self._accepts, None)

    def _accepts_schemas_key(self, *record: Any) -> bool:
        # Once all keys are checked, a validator must not see these records twice.
        return self._checked_keys is None or self._accepts(*record)

    def _accepts(self, key: bytes, subkey: bytes, value: bytes, expiration: float) -> bool:
        is_cached = self._has_fixed_rules and len(subkey) + len(value) <= LARGEST_CACHED_BYTES
        return (self._cached_verdict if is_cached else self._verdict)(
            key, subkey, value, expiration
        )

    def _verdict(self, key: bytes, subkey: bytes, value: bytes, expiration: float) -> bool:
        for rule in reversed(_leaves(self.validator)):
            record = DHTRecord(key, subkey, value, expiration)
            if type(rule) is not RSASignatureValidator and not rule.validate(record):
                return False
            value = rule.strip_value(record)
        return True


def _leaves(validator: Any) -> list[Any]:
    if type(validator) is not CompositeValidator:
        return [validator]
    return [leaf for part in validator._validators for leaf in _leaves(part)]
