// A model goes to a crowd in the simulator, on links of equal speed.

#include <cstdio>
#include <list>

#include "coordination/world.hpp"
#include "models/content/cuts.hpp"
#include "models/content/manifest.hpp"
#include "models/sharing/sharing.hpp"

namespace hivekad::sim {
namespace {

using namespace models;

constexpr double kBytesPerSecond = 1.25e6;
constexpr std::size_t kMiB = 1 << 20;

/// The chunks have their sizes, but no content.
class BlankShelf final : public Shelf {
 public:
  explicit BlankShelf(std::size_t chunk_bytes) : chunk_bytes_(chunk_bytes) {}

  std::size_t size_of(ChunkNumber /*chunk*/) const override { return chunk_bytes_; }
  Task<Result<std::string>> read(ChunkNumber /*chunk*/) override {
    co_return std::string(1 + chunk_bytes_, static_cast<char>(Say::chunk));
  }
  Task<Result<>> write(ChunkNumber /*chunk*/, std::string /*message*/) override { co_return {}; }

 private:
  std::size_t chunk_bytes_;
};

class Fetchers {
 public:
  Fetchers(std::uint64_t seed, std::size_t size)
      : swarm_(seed),
        size_(size),
        shelf_(std::make_shared<BlankShelf>(chunk_bytes_for(size))),
        chunks_(size / shelf_->size_of(0)),
        manifest_(chunks_ * (kHashBytes + 3), 'm') {
    Peer& origin = add_peer(kBytesPerSecond);
    origin.sharing.hold_manifest(manifest_);
    origin.sharing.hold(shelf_, Bits(chunks_).set(), Bits(chunks_));
    offers_.push_back({origin.node.peer, origin.sharing.open_door().value(), {"/simulated"}});
  }
  Fetchers(const Fetchers&) = delete;
  Fetchers& operator=(const Fetchers&) = delete;
  ~Fetchers() {
    for (Peer& peer : peers_) peer.sharing.close();
    for (Peer& peer : peers_) peer.transport->kill();
  }

  /// They start at random times within `spread`.
  void add_fetchers(std::size_t count, Duration spread = 100ms, double rate = kBytesPerSecond) {
    for (std::size_t i = 0; i < count; ++i) {
      ++unfinished_;
      service::when_done(fetch(add_peer(rate), spread),
                         [](const Result<>& outcome) { EXPECT_TRUE(test::succeeds(outcome)); });
    }
  }

  /// The time until the last fetcher had its model, in copies' times.
  double finish() {
    EXPECT_TRUE(swarm_.run_until([&] { return unfinished_ == 0; }, 1h));
    return to_seconds(last_end_) * kBytesPerSecond / static_cast<double>(size_);
  }

  void kill_origin_once_all_chunks_are_out() {
    const auto are_out = [&] {
      Bits out(chunks_);
      for (const Peer& peer : peers_) {
        const Bits& owned = peer.sharing.stock().owned;
        if (&peer != &peers_.front() && !owned.empty()) out |= owned;
      }
      return out.all();
    };
    ASSERT_TRUE(swarm_.run_until(are_out, 1h, 10ms));
    EXPECT_GT(unfinished_, 0U);
    peers_.front().sharing.close();
    peers_.front().transport->kill();
  }

  double copies_from_origin() const {
    return static_cast<double>(peers_.front().node.link.bytes_sent) / static_cast<double>(size_);
  }
  std::size_t searches() const { return searches_; }

 private:
  struct Peer {
    Peer(Fetchers& crowd, Node& host, const DownloadOptions& options)
        : node(host),
          transport(std::make_shared<SimulatedTransport>(crowd.swarm_, host, crowd.directory_)),
          sharing(transport, hash_of(crowd.manifest_), options) {}

    Node& node;
    std::shared_ptr<SimulatedTransport> transport;
    Sharing sharing;
  };

  Peer& add_peer(double rate) {
    const FetchOptions usual;
    const auto search = [this](const CallOptions& /*options*/) { return offers(); };
    return peers_.emplace_back(
        *this, swarm_.add({.client_only = true, .bytes_per_second = rate}),
        DownloadOptions{usual.max_holders, usual.timeout, usual.stall_timeout, search});
  }

  Task<std::vector<Contact>> offers() {
    ++searches_;
    co_return offers_;
  }

  /// As fetch_model() does.
  Task<Result<>> fetch(Peer& peer, Duration spread) {
    (co_await dawdle(*peer.transport, spread)).value();
    const Duration began = swarm_.elapsed();
    const WaitOptions patience{kForever};
    peer.sharing.open_door().value();
    peer.sharing.downloads().begin(offers_);
    Result<> outcome = co_await peer.sharing.downloads().wait_for_manifest(patience);
    if (outcome) {
      peer.sharing.hold(shelf_, Bits(chunks_), Bits(chunks_).set());
      outcome = co_await peer.sharing.downloads().wait_for_chunks(patience);
    }
    last_end_ = swarm_.elapsed();
    --unfinished_;
    auto lingering = peer.sharing.uploads().linger(last_end_ - began, {});
    static_cast<void>(co_await lingering);
    peer.sharing.close();
    co_return outcome;
  }

  Simulator swarm_;
  SimulatedTransport::Directory directory_;
  std::size_t size_;
  std::shared_ptr<Shelf> shelf_;
  std::size_t chunks_;
  std::string manifest_;
  std::vector<Contact> offers_;
  std::list<Peer> peers_;
  std::size_t unfinished_ = 0;
  std::size_t searches_ = 0;
  Duration last_end_{};
};

void expect_time_of_about_one_copy(std::size_t fetchers, std::size_t size) {
  Fetchers crowd(fetchers, size);
  crowd.add_fetchers(fetchers);
  const double time = crowd.finish();
  std::printf(
      "%zu fetchers of %zu MiB: %.2f copies' time, %.2f copies from the origin, %zu reads\n",
      fetchers, size / kMiB, time, crowd.copies_from_origin(), crowd.searches());
  EXPECT_LT(time, 1.5);
  EXPECT_LT(crowd.copies_from_origin(), 1.5);
  EXPECT_LE(crowd.searches(), 3 * fetchers);
}

TEST(SimulatedModels, ReachACrowdInAboutTheTimeOfOneCopy) {
  for (const std::size_t fetchers : {1, 2, 8, 24})
    expect_time_of_about_one_copy(fetchers, 8 * kMiB);
}

// `scripts/check.sh sim` runs it.
TEST(SimulatedModels, DISABLED_ReachAThousandInAboutTheTimeOfOneCopy) {
  for (const std::size_t fetchers : {24, 100, 1000}) {
    expect_time_of_about_one_copy(fetchers, 48 * kMiB);
  }
}

TEST(SimulatedModels, NeedNoOriginOnceAllChunksAreOut) {
  for (std::uint64_t seed = 0; seed < seeds(2); ++seed) {
    SCOPED_TRACE(seed);
    Fetchers crowd(seed, 4 * kMiB);
    crowd.add_fetchers(4 + seed % 30, 2s);
    crowd.add_fetchers(1 + seed % 3, 2s, kBytesPerSecond / 4);
    crowd.kill_origin_once_all_chunks_are_out();
    crowd.finish();
  }
}

}  // namespace
}  // namespace hivekad::sim
