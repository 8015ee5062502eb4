#include "dht/search/explore.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "dht/search/query.hpp"

namespace hivekad::dht {
namespace {

constexpr Duration kExploreTimeout = std::chrono::seconds(30);

class Explore : public Query {
 public:
  Explore(Queries& owner, Exploration exploration, std::function<void(std::vector<Contact>)> done)
      : Query(owner, std::move(exploration.places), exploration.width),
        starting_points_(std::move(exploration.starting_points)),
        is_urgent_(exploration.is_urgent),
        wants_filled_(exploration.wants_filled),
        done_(std::move(done)) {}

 private:
  void on_open(Target& target) override {
    if (starting_points_.empty()) {
      Query::on_open(target);
      target.lookup.failed(context_.self.peer);
    }
    for (const Contact& contact : starting_points_) target.lookup.offer(contact);
  }

  // Whether a lookup has settled is judged by our own table, which is what is being built here.
  std::size_t parallelism(const Target& target) const override {
    if (is_urgent_) return kParallelism;
    // Slow peers keep their places, or upkeep would ask more of a swarm the more overloaded it is.
    const std::size_t places = std::min(kParallelism, target.lookup.width());
    const std::size_t slow = std::ranges::count(target.lookup.candidates(), Lookup<Id>::State::slow,
                                                &Lookup<Id>::Candidate::state);
    return places - std::min(slow, places);
  }

  Request::Body request_for(const Batch& batch) override {
    Request::Body body = find_for(batch, Find::Want::contacts);
    std::get<Find>(body).wants_filled = wants_filled_;
    return body;
  }

  bool on_answer(Target& target, const Contact& from, const Batch& /*batch*/, Reply& reply,
                 std::size_t /*position*/) override {
    if (!wants_filled_ || reply.sender.phase == Phase::filled) return true;
    target.lookup.failed(from.peer);
    return false;
  }

  bool on_exhausted(Target& /*target*/, Progress /*progress*/) override { return true; }

  void on_close(std::size_t /*index*/, Target* target, const Error* /*error*/) override {
    if (target == nullptr) return;
    const auto nearest = target->lookup.nearest_answered(target->lookup.width());
    found_.insert(found_.end(), nearest.begin(), nearest.end());
  }

  void on_end() override {
    if (done_) done_(std::move(found_));
  }

  static constexpr std::size_t kParallelism = 5;

  std::vector<Contact> starting_points_;
  bool is_urgent_;
  bool wants_filled_;
  std::vector<Contact> found_;
  std::function<void(std::vector<Contact>)> done_;
};

}  // namespace

void explore(Queries& queries, Exploration exploration,
             std::function<void(std::vector<Contact>)> done) {
  queries.launch(std::make_shared<Explore>(queries, std::move(exploration), std::move(done)),
                 kExploreTimeout);
}

}  // namespace hivekad::dht
