// Barriers, the registry, events, and what a launcher tells a rank.

#include <hivekad/barrier.hpp>
#include <hivekad/events.hpp>
#include <hivekad/job_file.hpp>
#include <hivekad/launch.hpp>
#include <hivekad/registry.hpp>

#include "call.hpp"
#include "node.hpp"

namespace hivekad::python {
namespace {

constexpr auto as_list = [](const auto& result) {
  return list_of(result.value(), [](const Value& item) { return to_python(item); });
};

/// `wait(object, options)`, in the background.
Call waiting(const auto& self, Arg timeout, auto wait, auto convert) {
  return Call::in_background(
      [object = self.get(), most = to_timeout(timeout), wait = std::move(wait)](
          const std::stop_token& stop) { return wait(*object, WaitOptions{most, stop}); },
      convert);
}

/// A Barrier is for one thread at a time, but its round may be asked for during a wait.
struct Meeting {
  explicit Meeting(std::shared_ptr<Barrier> shared) : barrier(std::move(shared)) { note(); }

  Result<std::vector<Value>> wait(const Value& value, const WaitOptions& options) {
    const std::lock_guard lock(wait_mutex);
    auto values = barrier->wait(value, options);
    note();
    return values;
  }
  void note() {
    const std::lock_guard lock(progress_mutex);
    progress = Tuple{barrier->round(), List(barrier->missing().begin(), barrier->missing().end())};
  }
  Value last_note() {
    const std::lock_guard lock(progress_mutex);
    return progress;
  }

  std::shared_ptr<Barrier> barrier;
  std::mutex wait_mutex;
  std::mutex progress_mutex;
  Value progress;
};

void bind_barrier(nb::module_& module) {
  add(module, "create_barrier",
      [](const NodeHandle& node, Arg job, Arg name, Arg rank, Arg size, Arg round, Arg ttl) {
        const BarrierOptions options{to_text(job, "job"),      to_text(name, "name"),
                                     to_integer(rank, "rank"), to_integer(size, "size"),
                                     to_count(round, "round"), to_duration(ttl, "ttl")};
        return handle_of(without_gil([&, &host = node.get()] {
          return std::make_shared<Meeting>(share(Barrier::create(*host, options).value(), host));
        }));
      });
  using Self = Handle<Meeting>;
  nb::class_<Self> type(module, "Barrier");
  add(type, "wait", [](const Self& self, Arg given, Arg timeout) {
    const auto wait = [value = to_value(given)](Meeting& meeting, const WaitOptions& options) {
      return meeting.wait(value, options);
    };
    return waiting(self, timeout, wait, as_list);
  });
  add(type, "progress", [](const Self& self) { return to_python(self->last_note()); });
}

RegistryOptions to_registry_options(Arg name, Arg dispatchers, Arg workers, Arg ttl) {
  return {to_text(name, "name"), to_integer(dispatchers, "dispatchers"),
          to_integer(workers, "workers"), to_duration(ttl, "ttl")};
}

/// Binds a method's arguments, all but its options.
auto step(auto method, auto... arguments) {
  return [=](auto& object, const WaitOptions& options) {
    return (object.*method)(arguments..., options);
  };
}

void bind_registry(nb::module_& module) {
  add(module, "create_registry",
      [](const NodeHandle& node, Arg name, Arg dispatchers, Arg workers, Arg ttl) {
        const RegistryOptions options = to_registry_options(name, dispatchers, workers, ttl);
        return handle_of(without_gil([&, &host = node.get()] {
          return share(Registry::create(*host, options).value(), host);
        }));
      });
  using Self = Handle<Registry>;
  nb::class_<Self> type(module, "Registry");
  add(type, "register_dispatcher", [](const Self& self, Arg id, Arg address, Arg timeout) {
    const auto claim = step(&Registry::register_dispatcher, to_integer(id, "dispatcher"),
                            to_text(address, "address"));
    return waiting(self, timeout, claim, as_none);
  });
  add(type, "wait_for_dispatcher", [](const Self& self, Arg id, Arg timeout) {
    return waiting(self, timeout,
                   step(&Registry::wait_for_dispatcher, to_integer(id, "dispatcher")), as_value);
  });
  add(type, "register_worker", [](const Self& self, Arg id, Arg worker, Arg timeout) {
    const auto enter = step(&Registry::register_worker, to_integer(id, "dispatcher"),
                            to_integer(worker, "worker"));
    return waiting(self, timeout, enter, as_none);
  });
  add(type, "wait_for_workers", [](const Self& self, Arg id, Arg timeout) {
    return waiting(self, timeout, step(&Registry::wait_for_workers, to_integer(id, "dispatcher")),
                   as_list);
  });
  add(type, "shut_down", [](const Self& self, Arg timeout) {
    return waiting(self, timeout, step(&Registry::shut_down), as_none);
  });
  add(type, "wait_for_shutdown", [](const Self& self, Arg timeout) {
    return waiting(self, timeout, step(&Registry::wait_for_shutdown), as_none);
  });
}

nb::object subscribe(const Handle<Events>& self, Arg topic, Arg function, Arg once, Arg timeout) {
  const Events::Handler handler = [kept = keep(function)](const Event& event) {
    with_python(Place::handler, [&] {
      invoke(kept.get(), nb::make_tuple(text_of(event.topic), to_python(event.payload),
                                        bytes_of(event.sender.bytes()), event.missed));
    });
  };
  return blocking(
      [events = self.get(), name = to_text(topic, "topic"), handler, is_once = to_flag(once),
       options = CallOptions{to_timeout(timeout)}](const std::stop_token&) {
        return is_once ? events->once(name, handler, options) : events->on(name, handler, options);
      },
      as_value);
}

void bind_events(nb::module_& module) {
  add(module, "start_events",
      [](const NodeHandle& node, Arg job, Arg bytes, Arg ttl, Arg patience) {
        const EventsOptions options{to_text(job, "job"), to_count(bytes, "max_buffer_bytes"),
                                    to_duration(ttl, "ttl"), to_duration(patience, "patience")};
        return handle_of(without_gil([&, &host = node.get()] {
          return share(Events::start(*host, options).value(), host);
        }));
      });
  using Self = Handle<Events>;
  nb::class_<Self> type(module, "Events");
  add(type, "emit", [](const Self& self, Arg topic, Arg payload, Arg timeout) {
    return blocking([events = self.get(), name = to_text(topic, "topic"), value = to_value(payload),
                     most = to_timeout(timeout)](
                        const std::stop_token&) { return events->emit(name, value, {most}); },
                    as_value);
  });
  add(type, "on", subscribe);
  add(type, "off", [](const Self& self, Arg handler) {
    return blocking([events = self.get(), id = to_count(handler, "handler")](
                        const std::stop_token&) { return events->off(id); },
                    [](bool was_there) { return nb::bool_(was_there); });
  });
  add(type, "wait_for_subscribers", [](const Self& self, Arg topic, Arg count, Arg timeout) {
    const auto wait =
        step(&Events::wait_for_subscribers, to_text(topic, "topic"), to_count(count, "count"));
    return waiting(self, timeout, wait, as_value);
  });
  add(type, "flush", [](const Self& self, Arg timeout) {
    return waiting(self, timeout, step(&Events::flush), as_none);
  });
  add(type, "close", [](const Self& self) { return closing(self.get(), &Events::close); });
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
  return blocking(
      [where = to_path(path, "path"), most = to_timeout(timeout)](const std::stop_token& stop) {
        return read_job_file(where, {most, stop});
      },
      [](const Result<JobFile>& job) {
        const RegistryOptions& registry = job->registry;
        return to_python(Tuple{registry.name, registry.dispatchers, registry.workers,
                               to_seconds(registry.ttl), List(job->seeds.begin(), job->seeds.end()),
                               job->swarm_key, to_seconds(job->timeout), job->fields});
      });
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
  bind_registry(module);
  bind_events(module);
  add(module, "write_job_file", write_job);
  add(module, "read_job_file", read_job);
  add(module, "read_launch", read_launch);
}

}  // namespace hivekad::python
