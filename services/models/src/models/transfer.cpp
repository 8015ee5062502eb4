#include "models/transfer.hpp"

#include <utility>

#include "models/offers/offer.hpp"

namespace hivekad::models {
namespace {

using namespace std::chrono_literals;

constexpr Duration kReportPeriod = 50ms;

Task<std::vector<Contact>> search(service::Transport& transport, Id key, CallOptions options) {
  auto reading = transport.get(key, {.timeout = options.timeout, .stop = options.stop});
  const GetResult found = co_await reading;
  std::vector<Contact> holders;
  for (Offer& offer : offers_in(found, key)) holders.push_back(std::move(offer.holder));
  co_return holders;
}

}  // namespace

Transfer::Transfer(Node& node, const Bytes& digest, const FetchOptions& options)
    : transport_(std::make_shared<service::NodeTransport>(node)),
      node_(transport_->node()),
      sharing_(transport_, digest.str(),
               {options.max_holders, options.timeout, options.stall_timeout,
                [transport = transport_, key = key_of_digest(digest)](const CallOptions& limits) {
                  return search(*transport, key, limits);
                }}) {}

Transfer::~Transfer() {
  node_.run([&] { sharing_.close(); });
  if (shelf_) shelf_->close();
  transport_->close_endpoint();
}

Result<std::uint32_t> Transfer::open_door() {
  Result<std::uint32_t> door = 0;
  node_.run([&] { door = sharing_.open_door(); });
  return door;
}

void Transfer::hold_manifest(std::string manifest) {
  node_.run([&] { sharing_.hold_manifest(std::move(manifest)); });
}

void Transfer::hold(std::shared_ptr<const Manifest> manifest, Content content, Bits owned) {
  const Bits missing = content.chunks_in(*manifest) - owned;
  shelf_ = std::make_shared<ContentShelf>(node_, std::move(manifest), std::move(content));
  node_.run([&] { sharing_.hold(shelf_, std::move(owned), missing); });
}

void Transfer::begin(const std::vector<Contact>& holders) {
  node_.run([&] { sharing_.downloads().begin(holders); });
}

Result<std::string> Transfer::wait_for_manifest(const FetchOptions& options) {
  if (auto got = wait(&Downloads::wait_for_manifest, options, {}); !got) return got.error();
  // It does not change once it has come.
  return sharing_.stock().manifest;
}

Result<> Transfer::wait_for_chunks(const FetchOptions& options,
                                   const std::function<void(std::uint64_t)>& report) {
  return wait(&Downloads::wait_for_chunks, options, report);
}

Result<> Transfer::wait(Wait step, const FetchOptions& options,
                        const std::function<void(std::uint64_t)>& report) {
  Downloads& downloads = sharing_.downloads();
  const auto wait_a_while = [&](const WaitOptions& limit) { return (downloads.*step)(limit); };
  while (true) {
    Result<> outcome = transport_->wait_for<void>({kReportPeriod, options.stop}, wait_a_while);
    Downloads::Tally news;
    node_.run([&] {
      news.bytes = downloads.tally().bytes;
      news.drops.swap(downloads.tally().drops);
    });
    for (const auto& [holder, reason] : news.drops) {
      if (options.on_drop) options.on_drop(holder, reason);
    }
    if (report) report(news.bytes);
    if (outcome || outcome.error().code != ErrorCode::timed_out) return outcome;
  }
}

std::map<PeerId, std::uint64_t> Transfer::shares() {
  std::map<PeerId, std::uint64_t> shares;
  node_.run([&] { shares = sharing_.downloads().tally().shares; });
  return shares;
}

void Transfer::linger(const std::stop_token& stop) {
  const Duration spent = Instant::clock::now() - began_;
  const auto stay = [&](const WaitOptions& options) {
    return sharing_.uploads().linger(spent, options.stop);
  };
  // However it ends, this peer has its model.
  static_cast<void>(transport_->wait_for<void>({kForever, stop}, stay));
}

void Transfer::stop_serving() {
  node_.run([&] { sharing_.uploads().close(); });
}

bool Transfer::has_met_crowd() {
  bool is_crowded = false;
  node_.run([&] { is_crowded = sharing_.downloads().is_crowded(); });
  return is_crowded;
}

bool Transfer::has_all() {
  bool has_all = false;
  node_.run([&] { has_all = sharing_.stock().owned.all(); });
  return has_all;
}

Result<> Transfer::status() {
  Result<> status;
  node_.run([&] {
    if (const auto& failure = sharing_.uploads().failure()) status = *failure;
  });
  return status;
}

}  // namespace hivekad::models
