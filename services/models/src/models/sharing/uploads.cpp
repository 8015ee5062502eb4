#include "models/sharing/uploads.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace hivekad::models {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxLinks = 4096;
constexpr std::size_t kMaxLinksOfOnePeer = 16;
/// For the chunks that are being read or sent, over all links.
constexpr std::size_t kMaxBytesInMemory = std::size_t{48} << 20;
/// Fetchers speak much more often than this, even while they wait.
constexpr Duration kLongestSilence = 2min;
/// Many fetchers may ask for the manifest at once, and each takes this much memory.
constexpr std::size_t kManifestPartBytes = std::size_t{32} << 10;
/// News of chunks is gathered for this long, so that it costs few packets.
constexpr Duration kAnnouncePause = 40ms;

Task<Result<std::string>> at_once(std::string message) {
  co_return message;
}

template <class T>
T take_front(std::deque<T>& queue) {
  T front = std::move(queue.front());
  queue.pop_front();
  return front;
}

}  // namespace

Uploads::Uploads(std::shared_ptr<Stock> stock, Hooks hooks)
    : stock_(std::move(stock)),
      transport_(*stock_->transport),
      hooks_(std::move(hooks)),
      changed_(transport_) {}

void Uploads::accept(std::shared_ptr<service::Channel> channel) {
  const auto is_same = [&](const LinkPtr& it) { return it->channel->peer() == channel->peer(); };
  if (closing_.stop_requested() || links_.size() >= kMaxLinks ||
      std::cmp_greater_equal(std::ranges::count_if(links_, is_same), kMaxLinksOfOnePeer)) {
    return channel->close();
  }
  const auto link = links_.emplace_back(std::make_shared<Link>());
  link->number = ++last_number_;
  link->channel = std::move(channel);
  link->last_heard = transport_.now();
  link->sees_all = stock_->shelf && stock_->owned.all();
  if (link->sees_all) link->notices.push_back(message_of(Say::has_all));
  if (is_leaving_) link->notices.push_back(message_of(Say::leaving));
  if (!std::exchange(is_watching_, true)) static_cast<void>(keep_dropping_the_silent());
  static_cast<void>(read_from(link));
}

void Uploads::catch_up() {
  if (stock_->shelf) feeder_ = Feeder(stock_->owned.size(), transport_.random());
  for (const LinkPtr& link : std::list(links_)) answer_start(*link) ? wake(link) : drop(link);
}

void Uploads::announce(ChunkNumber chunk) {
  for (const LinkPtr& link : links_) {
    if (!link->needs || !link->needs->test(chunk)) continue;
    if (!link->contact || !hooks_.is_known_to_have(link->contact->key(), chunk)) {
      link->gained.push_back(chunk);
    }
  }
  if (links_.empty() || std::exchange(is_announcing_, true)) return;
  static_cast<void>(announce_after_pause());
}

Task<Result<>> Uploads::announce_after_pause() {
  const auto self = shared_from_this();
  const WaitOptions pause{kAnnouncePause, closing_.get_token()};
  const auto has_news = [](const LinkPtr& it) { return !it->gained.empty() && !it->is_writing; };
  Result<> slept;
  while (slept && std::ranges::any_of(links_, has_news)) {
    wake_all();
    slept = co_await transport_.sleep(pause);
  }
  is_announcing_ = false;
  co_return slept;
}

Task<Result<>> Uploads::linger(Duration own_time, std::stop_token stop) {
  const auto self = shared_from_this();
  const std::function<bool()> is_alone = [this] { return links_.empty(); };
  const WaitOptions grace{own_time / 8 + 200ms, stop};
  const WaitOptions limit{std::max<Duration>(2 * own_time, 1min), stop};
  if (co_await changed_.wait(is_alone, grace)) co_return {};
  is_leaving_ = true;
  for (const LinkPtr& link : links_) link->notices.push_back(message_of(Say::leaving));
  wake_all();
  co_return co_await changed_.wait(is_alone, limit);
}

void Uploads::close() {
  closing_.request_stop();
  while (!links_.empty()) drop(LinkPtr(links_.front()));
}

Task<Result<>> Uploads::read_from(LinkPtr link) {
  const auto self = shared_from_this();
  while (!link->is_closed) {
    const Result<std::string> bytes = co_await link->channel->receive(kMaxMessageBytes);
    const auto message = bytes ? Message::parse(*bytes) : std::nullopt;
    link->last_heard = transport_.now();
    const bool is_sound = !link->is_closed && message && heed(*link, *message);
    is_sound ? wake(link) : drop(link);
    start_turns();
  }
  co_return {};
}

/// False if the fetcher has broken the protocol.
bool Uploads::heed(Link& link, const Message& message) {
  switch (message.kind) {
    case Say::hello:
      link.wants_peers = true;
      if (link.contact || message.contacts.empty()) return true;
      link.contact = message.contacts[0];
      link.contact->peer = link.channel->peer();
      hooks_.on_fetcher(*link.contact);
      return true;
    case Say::send_peers:
      link.wants_peers = true;
      return true;
    case Say::send_manifest:
      link.manifest_from = 0;
      return true;
    case Say::start:
      link.start = message.bytes;
      return !link.needs && answer_start(link);
    case Say::send_chunks:
      return take_requests(link, message.numbers);
    case Say::send_suggestions:
      if (message.numbers.empty() || !link.sees_all || !link.needs) return false;
      feeder_.on_ready(link.number, message.numbers[0]);
      return true;
    default:
      return true;
  }
}

bool Uploads::take_requests(Link& link, const std::vector<ChunkNumber>& chunks) {
  if (!link.needs) return false;
  for (const ChunkNumber chunk : chunks) {
    if (chunk >= stock_->owned.size() || !stock_->owned.test(chunk)) return false;
    link.wanted.push_back(chunk);
  }
  return link.wanted.size() <= kMaxNumbers;
}

bool Uploads::answer_start(Link& link) {
  if (!link.start || !stock_->shelf) return true;
  link.needs = set_in(*link.start, stock_->owned.size());
  link.start.reset();
  if (!link.needs) return false;
  link.needs->flip();
  if (!link.sees_all) link.notices.push_back(message_of(Say::has_set, stock_->owned & *link.needs));
  return true;
}

void Uploads::wake(const LinkPtr& link) {
  if (!link->is_closed && !std::exchange(link->is_writing, true)) static_cast<void>(write_to(link));
}

void Uploads::wake_all() {
  for (const LinkPtr& link : std::list(links_)) wake(link);
}

void Uploads::start_turns() {
  for (const Feeder::Fetcher number : feeder_.start_turns(transport_.now())) {
    const auto link =
        std::ranges::find(links_, number, [](const LinkPtr& it) { return it->number; });
    if (link != links_.end()) wake(LinkPtr(*link));
  }
}

Task<Result<>> Uploads::write_to(LinkPtr link) {
  const auto self = shared_from_this();
  Result<> sent;
  while (sent && !link->is_closed) {
    read_ahead(*link);
    if (auto news = take_news(*link)) {
      auto sending = link->channel->send(std::move(*news));
      sent = co_await sending;
      continue;
    }
    if (link->replies.empty()) break;
    Reply reply = take_front(link->replies);
    Result<std::string> message = co_await reply.message;
    if (!message && message.error().code == ErrorCode::refused) message = message_of(Say::busy);
    if (!message) {
      if (!closing_.stop_requested()) failure_ = message.error();
      close();
      break;
    }
    read_ahead(*link);
    auto sending = link->channel->send(std::move(*message));
    sent = co_await sending;
  }
  link->is_writing = false;
  if (!sent) drop(link);
  co_return sent;
}

/// The disk works on the next chunk while this one is sent.
void Uploads::read_ahead(Link& link) {
  if (link.is_closed || link.wanted.empty() || !link.replies.empty()) return;
  const ChunkNumber chunk = take_front(link.wanted);
  const std::size_t size = stock_->shelf->size_of(chunk);
  if (*bytes_in_memory_ >= kMaxBytesInMemory ||
      (!link.contact && !seats_.admit(link.number, size, transport_.now())) ||
      !feeder_.admit(link.number, chunk, link.contact.has_value())) {
    return link.replies.push_back({at_once(message_of(Say::busy))});
  }
  *bytes_in_memory_ += size;
  const auto give_back = [total = bytes_in_memory_, size](void* /*none*/) { *total -= size; };
  link.replies.push_back({stock_->shelf->read(chunk), {nullptr, give_back}});
}

std::optional<std::string> Uploads::take_news(Link& link) {
  if (!link.notices.empty()) return take_front(link.notices);
  if (std::exchange(link.wants_peers, false)) return message_of(Say::peers, others_than(link));
  if (link.manifest_from && !stock_->manifest.empty()) {
    const auto part =
        std::string_view(stock_->manifest).substr(*link.manifest_from, kManifestPartBytes);
    *link.manifest_from += part.size();
    if (part.empty()) link.manifest_from.reset();
    return message_of(Say::manifest, part);
  }
  if (!link.gained.empty()) {
    const auto from =
        link.gained.end() - std::min<std::ptrdiff_t>(std::ssize(link.gained), kMaxNumbers);
    const std::vector<ChunkNumber> chunks(from, link.gained.end());
    link.gained.erase(from, link.gained.end());
    return message_of(Say::has, chunks);
  }
  return take_suggestions(link);
}

std::optional<std::string> Uploads::take_suggestions(Link& link) {
  const auto chunks = link.needs ? feeder_.suggest(link.number, *link.needs) : std::nullopt;
  if (!chunks) return std::nullopt;
  return chunks->empty() ? message_of(Say::choose) : message_of(Say::suggestions, *chunks);
}

std::vector<Contact> Uploads::others_than(const Link& link) {
  std::vector<const Contact*> all;
  for (const LinkPtr& other : links_) {
    if (other.get() != &link && other->contact && !other->contact->addresses.empty()) {
      all.push_back(&*other->contact);
    }
  }
  std::ranges::shuffle(all, std::minstd_rand(transport_.random()));
  std::vector<Contact> some;
  for (std::size_t i = 0; i < std::min(all.size(), kMaxContacts); ++i) some.push_back(*all[i]);
  return some;
}

Task<Result<>> Uploads::keep_dropping_the_silent() {
  const auto self = shared_from_this();
  const WaitOptions pause{kLongestSilence / 4, closing_.get_token()};
  Result<> slept;
  while (slept && !links_.empty()) {
    slept = co_await transport_.sleep(pause);
    for (const LinkPtr& link : std::list(links_)) {
      if (transport_.now() - link->last_heard > kLongestSilence) drop(link);
    }
  }
  is_watching_ = false;
  co_return slept;
}

void Uploads::drop(const LinkPtr& link) {
  if (std::exchange(link->is_closed, true)) return;
  links_.remove(link);
  link->replies.clear();
  link->channel->close();
  feeder_.on_gone(link->number);
  seats_.on_gone(link->number);
  changed_.notify();
}

}  // namespace hivekad::models
