#include "dht/peers/contacts.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// Peers can name any number of dead ones. Past this, one is forgotten for each new one.
constexpr std::size_t kMaxBackedOffPeers = 512;
constexpr Duration kFirstAvoidance = 2s;
constexpr Duration kLongestAvoidance = 1min;
/// About twenty minutes of tries. A node that has nobody else never gives up.
constexpr unsigned kTriesForFormerMember = 32;

}  // namespace

Contacts::Contacts(Context& context, Observer observer)
    : context_(context), observer_(std::move(observer)), table_(context.self.id) {}

std::vector<Contact> Contacts::nearest(const Id& target, std::size_t count, Kind kind,
                                       const PeerId& except) const {
  if (kind == Kind::staying && leavers_.empty()) return table_.nearest(target, count, except);
  std::vector<Contact> contacts;
  for (const Contact& contact : table_.nearest(target, table_.size(), except)) {
    if (contacts.size() == count) break;
    const Phase phase = table_.find(contact.peer)->notes.phase;
    const bool matches = kind == Kind::filled
                             ? phase == Phase::filled
                             : (phase == Phase::leaving) == (kind == Kind::leaving);
    if (matches) contacts.push_back(contact);
  }
  return contacts;
}

void Contacts::heard(const PeerId& peer, const Sender& sender, std::optional<Duration> round_trip) {
  if (!backed_off_.empty()) backed_off_.erase(peer);
  Table::Row* row = table_.find(peer);
  if (row != nullptr && row->contact.id != sender.node_id) {
    remove(peer);
    row = nullptr;
  }
  if (!sender.node_id || (row == nullptr && sender.phase == Phase::leaving)) return;

  Notes fresh{.boot = sender.boot};
  Notes& notes = row != nullptr ? row->notes : fresh;
  notes.last_heard = context_.environment.now();
  if (std::exchange(notes.phase, sender.phase) != sender.phase) {
    // Others may have been pushed off a replacement list since.
    std::erase_if(leavers_, [&](const PeerId& old) { return old == peer || !table_.find(old); });
    if (sender.phase == Phase::leaving) leavers_.insert(peer);
  }
  if (round_trip) notes.round_trips.add(*round_trip);

  const Contact contact{*sender.node_id, peer};
  if (row == nullptr) {
    notes.subnet = context_.environment.subnet_of(peer);
    if (!has_room(contact, notes.subnet)) return;
    if (table_.insert(contact, notes) == Table::Place::member) observer_(contact, Change::joined);
  } else if (sender.boot != 0 && std::exchange(notes.boot, sender.boot) != sender.boot) {
    if (table_.place_of(peer) == Table::Place::member) observer_(contact, Change::restarted);
  }
}

void Contacts::failed(const PeerId& peer, const Error& error) {
  const bool is_silent = error.code == ErrorCode::timed_out;
  const Instant now = context_.environment.now();
  BackedOffPeer& absent = backed_off(peer);
  // The requests that were under way together fail together, and count once.
  if (absent.failures == 0 || now >= absent.due) {
    absent.due = now + context_.back_off(++absent.failures, kFirstAvoidance, kLongestAvoidance);
  }
  if (!is_silent) absent.fell_silent.reset();
  if (table_.place_of(peer) == Table::Place::member) {
    absent.was_member = true;
    if (is_silent) absent.fell_silent = now;
    const auto& [contact, notes] = *table_.find(peer);
    // With `unsupported` the peer is still there, but has become a client.
    if (notes.phase != Phase::leaving && error.code != ErrorCode::unsupported) {
      absent.loss = Loss{contact, notes.last_heard, now, error};
    }
  } else if (absent.loss) {
    // The first error can mislead: a process that is being killed still accepts connections.
    absent.loss->error = error;
  }
  remove(peer);
}

std::vector<Contacts::Loss> Contacts::losses() const {
  std::vector<Loss> losses;
  for (const auto& [peer, absent] : backed_off_) {
    if (absent.loss) losses.push_back(*absent.loss);
  }
  std::ranges::sort(losses, std::greater(), &Loss::noticed);
  return losses;
}

bool Contacts::misses_members() const {
  return std::ranges::any_of(backed_off_, [](const auto& item) { return item.second.was_member; });
}

bool Contacts::has_lost_to_silence(Instant since) const {
  return std::ranges::any_of(backed_off_,
                             [&](const auto& item) { return item.second.fell_silent >= since; });
}

bool Contacts::is_avoided(const PeerId& peer) const {
  if (backed_off_.empty()) return false;
  const auto found = backed_off_.find(peer);
  return found != backed_off_.end() && context_.environment.now() < found->second.due;
}

bool Contacts::has_failed(const PeerId& peer) const {
  const auto found = backed_off_.find(peer);
  return found != backed_off_.end() && found->second.failures > 0;
}

std::vector<PeerId> Contacts::due_for_retry(std::size_t count) {
  const Instant now = context_.environment.now();
  std::erase_if(backed_off_, [&](const auto& item) {
    const BackedOffPeer& absent = item.second;
    if (!absent.was_member) return now > absent.due + kLongestAvoidance;
    return absent.failures > kTriesForFormerMember && table_.size() > 0;
  });

  std::vector<std::pair<Instant, PeerId>> due;
  for (const auto& [peer, absent] : backed_off_) {
    if (absent.was_member && absent.due <= now) due.emplace_back(absent.due, peer);
  }
  std::ranges::sort(due);
  std::vector<PeerId> peers;
  for (std::size_t i = 0; i < std::min(count, due.size()); ++i) peers.push_back(due[i].second);
  return peers;
}

void Contacts::remember(const PeerId& peer) {
  backed_off(peer).was_member = true;
}

bool Contacts::is_wanted(const PeerId& peer) const {
  const auto found = backed_off_.find(peer);
  return table_.find(peer) != nullptr || (found != backed_off_.end() && found->second.was_member);
}

/// Ids cost nothing, so without this one machine could take every place in a bucket. A bound on the
/// whole table would instead cut a large swarm behind one NAT off from its nearest neighbours.
bool Contacts::has_room(const Contact& contact, std::uint64_t subnet) const {
  const std::size_t limit =
      std::max(context_.config.limits.max_subnet_contacts, context_.config.replicas);
  if (subnet == 0 || limit >= kBucketSize) return true;
  const std::size_t count = table_.count_beside(
      contact.id, [&](const Table::Row& row) { return row.notes.subnet == subnet; });
  if (count < limit) return true;
  context_.config.log(LogLevel::debug,
                      "not keeping {}: {} contacts of its subnet are over max_subnet_contacts, {}",
                      contact.peer.to_string(), count + 1, limit);
  return false;
}

void Contacts::remove(const PeerId& peer) {
  const Table::Row* row = table_.find(peer);
  if (row == nullptr) return;
  const Contact contact = row->contact;
  const bool was_member = table_.place_of(peer) == Table::Place::member;
  leavers_.erase(peer);
  const auto promoted = table_.erase(contact.peer);
  if (was_member) observer_(contact, Change::left);
  if (promoted) observer_(*promoted, Change::joined);
}

Contacts::BackedOffPeer& Contacts::backed_off(const PeerId& peer) {
  if (backed_off_.size() >= kMaxBackedOffPeers && !backed_off_.contains(peer)) {
    // Peers that we only heard of go before former members, and the longest gone before the rest.
    backed_off_.erase(std::ranges::max_element(backed_off_, {}, [](const auto& item) {
      return std::tuple(!item.second.was_member, item.second.failures);
    }));
  }
  return backed_off_[peer];
}

}  // namespace hivekad::dht
