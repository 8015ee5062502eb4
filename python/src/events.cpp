// Events.

#include <hivekad/events.hpp>

#include "binding.hpp"
#include "call.hpp"
#include "node.hpp"

namespace hivekad::python {
namespace {

/// Passes one topic's events to a Python function. It makes what they share only once.
class Listener {
 public:
  Listener(const std::string& topic, Arg function)
      : function_(keep(function)),
        event_type_(keep(package("_coordination", "Event"))),
        topic_(keep(text_of(topic))) {}

  void operator()(const Event& event) {
    with_python(Place::handler, [&] { invoke(function_.get(), nb::make_tuple(make(event))); });
  }

 private:
  nb::object make(const Event& event) {
    if (!sender_ || event.sender != sender_id_) {
      sender_ = keep(peer_of(event.sender));
      sender_id_ = event.sender;
    }
    const nb::tuple fields = nb::make_tuple(Arg(topic_.get()), to_python(event.payload),
                                            Arg(sender_.get()), event.missed);
    return named_tuple(event_type_.get(), fields);
  }

  Kept function_;
  Kept event_type_;
  Kept topic_;
  /// The last event's.
  Kept sender_;
  PeerId sender_id_;
};

nb::object subscribe(const Handle<Events>& self, Arg topic, Arg function, Arg once, Arg timeout) {
  const std::string name = to_text(topic, "topic");
  const Events::Handler handler = Listener(name, function);
  const auto method = to_flag(once) ? &Events::async_once : &Events::async_on;
  return waiting<CallOptions>(self, method, timeout, as_value, name, handler).get();
}

nb::object emit(const Handle<Events>& self, Arg topic, Arg payload, Arg timeout) {
  require_may_wait();
  const std::string name = to_text(topic, "topic");
  const Value value = to_value(payload);
  static_cast<void>(to_timeout(timeout));  // A bad one is refused even where it is not needed.
  // Only the first event of a topic has to wait, and the others spare the hop to the loop's thread.
  const auto emit_now = [&, &events = *self.get()] {
    return events.emit(name, value, {Duration::zero()});
  };
  const auto count = without_gil(emit_now);
  if (count || count.error().code != ErrorCode::timed_out) return as_value(count);
  waiting(self, &Events::async_wait_for_subscribers, timeout, as_value, name, std::size_t{0}).get();
  return as_value(without_gil(emit_now));
}

}  // namespace

void bind_events(nb::module_& module) {
  add(module, "start_events",
      [](const NodeHandle& node, Arg job, Arg bytes, Arg ttl, Arg patience) {
        EventsOptions options{to_text(job, "job"), to_count(bytes, "max_buffer_bytes"),
                              to_duration(ttl, "ttl"), to_duration(patience, "patience")};
        // Taking the GIL costs a thread of ours many times as much as a small event does.
        options.around_handlers = std::bind_front(with_python, Place::handler);
        return handle_of(without_gil(
            [&, &host = node.get()] { return share(Events::start(*host, options).value()); }));
      });
  using Self = Handle<Events>;
  nb::class_<Self> type(module, "Events");
  add(type, "emit", emit);
  add(type, "on", subscribe);
  add(type, "off", [](const Self& self, Arg handler) {
    return started([&events = *self.get(), id = to_count(handler, "handler")](const Call& call) {
             events.async_off(id,
                              call.finisher([](bool was_there) { return nb::bool_(was_there); }));
           })
        .get();
  });
  add(type, "wait_for_subscribers", [](const Self& self, Arg topic, Arg count, Arg timeout) {
    return waiting(self, &Events::async_wait_for_subscribers, timeout, as_value,
                   to_text(topic, "topic"), to_count(count, "count"));
  });
  add(type, "flush", [](const Self& self, Arg timeout) {
    return waiting(self, &Events::async_flush, timeout, as_none);
  });
  add(type, "close", &closing<Events>);
}

}  // namespace hivekad::python
