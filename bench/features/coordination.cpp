#include <future>

#include <hivekad/barrier.hpp>
#include <hivekad/group.hpp>
#include <hivekad/registry.hpp>

#include "beside.hpp"
#include "features.hpp"

namespace hivekad::bench {

void time_coordination(Node& first, Node& second) {
  const auto meet_at_a_barrier = [&] {
    const std::string name = new_name();
    Barrier one = Barrier::create(first, {"job", name, 0, 2}).value();
    Barrier two = Barrier::create(second, {"job", name, 1, 2}).value();
    auto arrival = std::async(std::launch::async, [&] { return one.wait("a").value(); });
    const std::vector<Value> values = two.wait("b").value();
    return values == arrival.get();
  };
  const auto find_a_dispatcher = [&] {
    const RegistryOptions options{new_name(), 1, 1};
    Registry one = Registry::create(first, options).value();
    Registry two = Registry::create(second, options).value();
    return one.register_dispatcher(0, "here") && two.wait_for_dispatcher(0).value() == "here";
  };
  const auto form_a_group = [&] {
    const GroupOptions options{new_name(), 2, 2};
    Group one = Group::create(first, options).value();
    Group two = Group::create(second, options).value();
    auto joining = std::async(std::launch::async, [&] { return one.join().value().id; });
    const std::string id = two.join().value().id;
    return id == joining.get() && two.leave() && one.leave();
  };
  const auto store = [&] { return store_small(first); };
  beside("A new barrier of two", meet_at_a_barrier, "a store", store);
  beside("A new registry, until its dispatcher is found", find_a_dispatcher, "a store", store);
  beside("A group of two, formed and left", form_a_group, "a store", store);
}

}  // namespace hivekad::bench
