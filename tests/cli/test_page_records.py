"""The status page's records and look-ups."""

import re
import signal
import time

from browsers import PageTest, expect, look_up
from daemons import wait_until
from test_signed import pem


class Records(PageTest):
    def test_the_table_follows_the_node(self):
        node = self.admin_daemon()
        page = self.open(node.admin)
        records = page.locator("#records")
        expect(records).to_have_text("None")
        self.output("store", "lasting", "lasting", "--peer", node.address)
        expect(records).to_contain_text("'lasting'")
        records.get_by_role("button").focus()
        self.output("store", "brief", "brief", "--ttl", "8s", "--peer", node.address)
        expect(records).to_contain_text("'brief'")
        self.assert_fits_a_phone(page, records.get_by_text("'brief'"))
        expect(records).not_to_contain_text("'brief'")
        expect(records.get_by_role("button")).to_be_focused()

    def test_it_pages_both_ways_and_starts_over_when_the_node_restarts_empty(self):
        node = self.admin_daemon()
        for number in range(27):
            self.output("store", number, f"value {number}", "--peer", node.address)
        keys = [record["key_id"] for record in node.api("records")["records"]]
        page = self.open(node.admin)
        shown, pages = page.locator("#records td.id"), page.locator("#record-pages")
        expect(pages.get_by_role("button", name="Previous")).to_be_disabled()
        for label, start in [("Next", 12), ("Previous", 0), ("Next", 12), ("Next", 24)]:
            pages.get_by_role("button", name=label).click()
            expect(shown).to_have_text(keys[start : start + 12])
            expect(pages.get_by_role("button", name=label)).to_be_focused()
        expect(pages.get_by_role("button", name="Next")).to_be_disabled()
        self.assert_fits_a_phone(page, page.locator("#records").get_by_text("'value"))

        node.close()
        self.admin_daemon(admin=node.admin)
        expect(page.locator("#records")).to_have_text("None")
        expect(pages).to_be_empty()

    def test_a_long_value_expands_and_an_owner_is_a_fingerprint(self):
        node, value = self.admin_daemon(), "v" * 3000 + "the end"
        key = self.file("owner.pem", pem())
        key.chmod(0o600)
        self.output("store", "k", value, "--subkey", "me", "--sign", key, "--peer", node.address)
        (record,) = node.api("records")["records"]
        page = self.open(node.admin)
        look_up(page, "k")
        for table in [page.locator("#records"), page.locator("#items")]:
            expect(table.locator("[data-title=Subkey]")).to_have_text(
                f"b'me'signed by {record['owner']}"
            )
            expect(table).not_to_contain_text("the end")
            table.get_by_role("button", name="Show all").click()
            expect(table).to_contain_text(f"'{value}'")
            expect(page.get_by_role("button", name="Show less")).to_have_count(1)
            self.assert_fits_a_phone(page, table.get_by_text("signed by"))
            table.get_by_role("button", name="Show less").click()


class Lookups(PageTest):
    def key_whose_holder_is_frozen(self, *arguments):
        """Returns a seed, the key's id, its only holder, and one more peer that answers."""
        seed, (holder, other) = self.seed_with_peers(2, "--replicas", "1", *arguments)
        key_id = self.document("status", "--peer", holder.address)["node_id"]
        self.output("store", key_id, "v", "--key-as", "id", "--replicas", 1, "--peer", seed.address)
        holder.process.send_signal(signal.SIGSTOP)
        return seed, key_id, holder, other

    def assert_could_not_tell(self, seed, key_id, holder, reason):
        page = self.open(seed.admin)
        look_up(page, key_id, "id")
        expect(page.locator("#outcome")).to_contain_text("Could not tell")
        row = page.locator("#holders tr", has_text=holder.peer_id)
        expect(row).to_contain_text(re.compile(f"did not answer.*{reason}"))
        self.assert_fits_a_phone(page, row.locator(".reason"))

    def test_it_cannot_tell_when_the_holders_do_not_answer_or_were_lost(self):
        seed, key_id, holder, other = self.key_whose_holder_is_frozen()
        self.assert_could_not_tell(seed, key_id, holder, "no answer")

        # A newcomer has never heard of the holder, so only the seed remembers it.
        holder.close()
        other.close()
        wait_until(lambda: seed.api("status")["lost_peers"] == 2, "both are lost")
        self.daemon("--peer", seed.address, "--replicas", "1")
        wait_until(lambda: seed.api("status")["peers"] == 1, "the newcomer has joined")
        self.assert_could_not_tell(seed, key_id, holder, "it was lost")

    def test_it_names_who_was_silent_when_it_times_out(self):
        seed, key_id, holder, _ = self.key_whose_holder_is_frozen("--request-timeout", "1h")
        self.assert_could_not_tell(seed, key_id, holder, "no answer for")

    def test_a_result_takes_the_focus_and_shows_its_age(self):
        seed, (killed, stopped, _) = self.seed_with_peers(3)
        for subkey, ttl in [("brief", "10m"), ("lasting", "2h")]:
            self.output("store", "k", "v", "--subkey", subkey, "--ttl", ttl, "--peer", seed.address)
        wait_until(lambda: len(seed.look_up({"key": "k"})[1]["holders"]) == 4, "all hold it")
        page = self.open(seed.admin)
        expect(page.locator("#peers tbody tr")).to_have_count(3)
        look_up(page, "k")
        expect(page.locator("#outcome")).to_be_focused()
        brief, lasting = (page.locator("#items tr", has_text=text) for text in ["brief", "lasting"])
        expect(brief).to_contain_text("in 9m")
        expect(page.locator("#ring .halo")).to_have_count(4)

        stopped.stop()
        killed.close()
        page.clock.set_system_time(time.time() + 11 * 60)
        expect(page.locator("#lookup-age .warning")).to_contain_text("Looked up 11m")
        expect(brief).to_have_class("past")
        expect(brief).to_contain_text(re.compile(r"1m.* ago"))
        expect(lasting).to_contain_text("in 1h 48m")
        for peer, fate in [(killed, "lost since this look-up"), (stopped, "no longer a peer")]:
            expect(page.locator("#holders tr.past", has_text=peer.peer_id)).to_contain_text(fate)
        expect(page.locator("#ring .halo")).to_have_count(2)
        self.assert_fits_a_phone(page, brief.get_by_text("ago"))

        page.get_by_role("button", name="Ask again").click()
        expect(page.locator("#lookup-age .quiet")).to_contain_text("Looked up")
        expect(page.locator("#outcome")).to_be_focused()

    def test_a_large_dictionary_pages(self):
        node, names = self.admin_daemon(), [f"rank-{number}" for number in range(205)]
        for name in names:
            self.output("store", "job", "v", "--subkey", name, "--peer", node.address)
        page = self.open(node.admin)
        look_up(page, "job")
        subkeys, pages = page.locator("#items [data-title=Subkey]"), page.locator("#item-pages")
        expect(pages).to_contain_text("1 to 200 of 205")
        seen = subkeys.all_text_contents()
        pages.get_by_role("button", name="Next").click()
        expect(pages).to_contain_text("201 to 205 of 205")
        expect(pages.get_by_role("button", name="Next")).to_be_focused()
        self.assertCountEqual(seen + subkeys.all_text_contents(), map(repr, names))
        self.assert_fits_a_phone(page, subkeys)
        pages.get_by_role("button", name="Previous").click()
        expect(subkeys).to_have_text(seen)
