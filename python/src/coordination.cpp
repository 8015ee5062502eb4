// Barriers, groups, the registry, and what a launcher tells a rank.

#include <hivekad/barrier.hpp>
#include <hivekad/group.hpp>
#include <hivekad/job_file.hpp>
#include <hivekad/launch.hpp>
#include <hivekad/registry.hpp>
#include <hivekad/text.hpp>

#include "call.hpp"
#include "node.hpp"
#include "tensors.hpp"

namespace hivekad::python {
namespace {

constexpr auto as_list = [](const auto& result) {
  return list_of(result.value(), [](const Value& item) { return to_python(item); });
};

/// Barrier::missing() may not be read during a wait, so each wait leaves a copy here.
struct MissingRanks {
  std::mutex mutex;
  List ranks;
};

struct SharedBarrier {
  std::shared_ptr<Barrier> barrier;
  std::shared_ptr<MissingRanks> missing = std::make_shared<MissingRanks>();
};

Call enter(const Handle<SharedBarrier>& self, Arg given, Arg timeout) {
  return started(
      [shared = *self.get(), value = to_value(given), most = to_timeout(timeout)](Call& call) {
        const auto on_outcome = [shared, finish = call.finisher(as_list)](auto values) {
          const auto& ranks = shared.barrier->missing();
          std::unique_lock lock(shared.missing->mutex);
          shared.missing->ranks = List(ranks.begin(), ranks.end());
          lock.unlock();
          finish(std::move(values));
        };
        shared.barrier->async_wait(value, {most, call.token()}, on_outcome);
      });
}

void bind_barrier(nb::module_& module) {
  add(module, "create_barrier",
      [](const NodeHandle& node, Arg job, Arg name, Arg rank, Arg size, Arg round, Arg ttl) {
        const BarrierOptions options{to_text(job, "job"),      to_text(name, "name"),
                                     to_integer(rank, "rank"), to_integer(size, "size"),
                                     to_count(round, "round"), to_duration(ttl, "ttl")};
        return handle_of(without_gil([&, &host = node.get()] {
          return std::make_shared<SharedBarrier>(
              SharedBarrier{share(Barrier::create(*host, options).value())});
        }));
      });
  using Self = Handle<SharedBarrier>;
  nb::class_<Self> type(module, "Barrier");
  add(type, "wait", enter);
  add(type, "round", [](const Self& self) { return self->barrier->round(); });
  add(type, "missing", [](const Self& self) {
    // Making objects can switch threads, so that must not happen under the lock.
    std::unique_lock lock(self->missing->mutex);
    const Value ranks = self->missing->ranks;
    lock.unlock();
    return to_python(ranks);
  });
}

nb::object as_generation(const Result<Generation>& result) {
  const auto& [id, number, rank, members] = result.value();
  List peers;
  List slots;
  List values;
  for (const Generation::Member& member : members) {
    peers.emplace_back(Bytes(std::string(member.peer.bytes())));
    slots.emplace_back(member.slots);
    values.push_back(member.value);
  }
  const Tuple fields{id, number, rank, std::move(values), std::move(peers), std::move(slots)};
  return invoke(package("_group", "generation_of").ptr(), nb::tuple(to_python(fields)));
}

Call average(const Handle<Group>& self, Arg given, Arg weight, Arg compression, Arg timeout) {
  std::vector<Tensor> tensors;
  for (const Arg it : given) tensors.push_back(to_tensor_in_place(it, tensors.size()));
  AverageOptions options{to_real(weight, "weight"),
                         static_cast<Compression>(to_count(compression, "compression")),
                         to_timeout(timeout)};
  return started([&, &group = *self.get()](Call& call) {
    options.stop = call.token();
    group.async_average(tensors, options, call.finisher(as_none));
  });
}

void bind_group(nb::module_& module) {
  add(module, "create_group", [](const NodeHandle& node, Arg given) {
    const auto read = [&](auto convert, const char* name) { return convert(given[name], name); };
    const GroupOptions options{read(to_text, "name"),
                               read(to_integer, "min_size"),
                               read(to_integer, "max_size"),
                               read(to_integer, "slots"),
                               to_flag(given["allow_minority"]),
                               read(to_duration, "gather"),
                               read(to_duration, "patience")};
    return handle_of(without_gil(
        [&, &host = node.get()] { return share(Group::create(*host, options).value()); }));
  });
  using Self = Handle<Group>;
  nb::class_<Self> type(module, "Group");
  add(type, "join", [](const Self& self, Arg value, Arg timeout) {
    return waiting(self, &Group::async_join, timeout, &as_generation, to_value(value));
  });
  add(type, "skip_round", [](const Self& self, Arg reason) {
    without_gil([&group = *self.get(), why = to_text(reason, "reason")] { group.skip_round(why); });
  });
  add(type, "wait_for_end", [](const Self& self, Arg timeout) {
    return waiting(self, &Group::async_wait_for_end, timeout, as_value);
  });
  add(type, "status", [](const Self& self) {
    const auto [is_running, ended_because, waiting_for, dissolution] = self->status();
    return to_python(Tuple{is_running, ended_because, waiting_for, dissolution.has_value(),
                           dissolution.value_or(Value())});
  });
  add(type, "host_of", [](const Self& self, Arg rank, Arg timeout) {
    return waiting(self, &Group::async_host_of, timeout, as_value, to_integer(rank, "rank"));
  });
  add(type, "average", average);
  add(type, "leave", [](const Self& self, Arg timeout) {
    return waiting(self, &Group::async_leave, timeout, as_none);
  });
  add(type, "dissolve", [](const Self& self, Arg reason, Arg timeout) {
    return waiting(self, &Group::async_dissolve, timeout, as_none, to_value(reason));
  });
}

RegistryOptions to_registry_options(Arg name, Arg dispatchers, Arg workers, Arg ttl) {
  return {to_text(name, "name"), to_integer(dispatchers, "dispatchers"),
          to_integer(workers, "workers"), to_duration(ttl, "ttl")};
}

void bind_registry(nb::module_& module) {
  add(module, "create_registry",
      [](const NodeHandle& node, Arg name, Arg dispatchers, Arg workers, Arg ttl) {
        const RegistryOptions options = to_registry_options(name, dispatchers, workers, ttl);
        return handle_of(without_gil(
            [&, &host = node.get()] { return share(Registry::create(*host, options).value()); }));
      });
  using Self = Handle<Registry>;
  nb::class_<Self> type(module, "Registry");
  add(type, "register_dispatcher", [](const Self& self, Arg id, Arg address, Arg timeout) {
    return waiting(self, &Registry::async_register_dispatcher, timeout, as_none,
                   to_integer(id, "dispatcher"), to_text(address, "address"));
  });
  add(type, "wait_for_dispatcher", [](const Self& self, Arg id, Arg timeout) {
    return waiting(self, &Registry::async_wait_for_dispatcher, timeout, as_value,
                   to_integer(id, "dispatcher"));
  });
  add(type, "register_worker", [](const Self& self, Arg id, Arg worker, Arg timeout) {
    return waiting(self, &Registry::async_register_worker, timeout, as_none,
                   to_integer(id, "dispatcher"), to_integer(worker, "worker"));
  });
  add(type, "wait_for_workers", [](const Self& self, Arg id, Arg timeout) {
    return waiting(self, &Registry::async_wait_for_workers, timeout, as_list,
                   to_integer(id, "dispatcher"));
  });
  add(type, "shut_down", [](const Self& self, Arg timeout) {
    return waiting(self, &Registry::async_shut_down, timeout, as_none);
  });
  add(type, "wait_for_shutdown", [](const Self& self, Arg timeout) {
    return waiting(self, &Registry::async_wait_for_shutdown, timeout, as_none);
  });
}

void write_job(Arg path, Arg job) {
  const Value fields = to_value(job.attr("fields"));
  if (fields.get_if<Map>() == nullptr) wrong_type("fields", "a dict", job.attr("fields"));
  const JobFile file{to_registry_options(job.attr("name"), job.attr("dispatchers"),
                                         job.attr("workers"), job.attr("ttl")),
                     to_texts(job.attr("seeds"), "a seed"),
                     to_text(job.attr("swarm_key"), "swarm_key"), to_timeout(job.attr("timeout")),
                     fields.as<Map>()};
  without_gil([&, where = to_path(path, "path")] { write_job_file(where, file).value(); });
}

nb::object read_job(Arg path, Arg timeout) {
  const std::filesystem::path where = to_path(path, "path");
  const JobFile job =
      in_steps(to_timeout(timeout), "waiting for the job file '" + printable(where.string()) + "'",
               [&](Duration step) { return read_job_file(where, {step}); });
  const RegistryOptions& registry = job.registry;
  return to_python(Tuple{registry.name, registry.dispatchers, registry.workers,
                         to_seconds(registry.ttl), List(job.seeds.begin(), job.seeds.end()),
                         job.swarm_key, to_seconds(job.timeout), job.fields});
}

nb::object read_launch() {
  const Launch launch = Launch::from_environment().value();
  const std::string key_file = launch.node.swarm_key_file;
  return nb::make_tuple(
      text_of(launch.job), launch.rank, launch.size, launch.local_rank, launch.restarts,
      texts_of(launch.node.initial_peers), texts_of(launch.node.listen),
      key_file.empty() ? nb::none() : checked(PyUnicode_DecodeFSDefault(key_file.c_str())));
}

}  // namespace

void bind_coordination(nb::module_& module) {
  bind_barrier(module);
  bind_group(module);
  bind_registry(module);
  add(module, "write_job_file", write_job);
  add(module, "read_job_file", read_job);
  add(module, "read_launch", read_launch);
}

}  // namespace hivekad::python
