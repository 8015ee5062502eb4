#include "dht/peers/references.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "dht/wire/records.hpp"

namespace hivekad::dht {
namespace {

/// Moves the references out of `whole`.
Put without_values(Put& whole) {
  std::vector<std::string> values;
  values.reserve(whole.references.size());
  for (const Reference& reference : whole.references) {
    values.push_back(std::exchange(whole.records[reference.position].value, {}));
  }
  Put brief{whole.purpose, whole.neighbours, whole.records, std::exchange(whole.references, {})};
  for (std::size_t i = 0; i < values.size(); ++i) {
    whole.records[brief.references[i].position].value = std::move(values[i]);
  }
  return brief;
}

/// It is owned by its requests.
class PutByReference : public std::enable_shared_from_this<PutByReference> {
 public:
  PutByReference(Context& context, Requests& requests, const PeerId& to, Put put,
                 Requests::Handlers handlers)
      : requests_(requests),
        to_(to),
        whole_(std::move(put)),
        handlers_(std::move(handlers)),
        patience_(context.schedule) {}

  void start(Duration patience) {
    const auto on_outcome = [self = shared_from_this()](Result<Reply> reply) {
      const bool is_refused = !reply && reply.error().code == ErrorCode::refused;
      is_refused ? self->send_values() : self->finish(std::move(reply));
    };
    brief_id_ = requests_.send(to_, without_values(whole_), {on_outcome});
    patience_.set(patience, [this] { send_values(); });
  }

 private:
  void send_values() {
    if (whole_id_ != 0) return;
    whole_id_ = requests_.send(to_, std::move(whole_),
                               {std::bind_front(&PutByReference::finish, shared_from_this()),
                                handlers_.on_slow, handlers_.on_progress});
  }

  void finish(Result<Reply> reply) {
    patience_.cancel();
    requests_.cancel(brief_id_);
    requests_.cancel(whole_id_);
    if (handlers_.on_outcome) handlers_.on_outcome(std::move(reply));
  }

  Requests& requests_;
  const PeerId to_;
  Put whole_;
  const Requests::Handlers handlers_;
  Alarm patience_;
  RequestId brief_id_ = 0;
  RequestId whole_id_ = 0;
};

}  // namespace

Reference reference_to(const Record& record, std::size_t position, const PeerId& source) {
  return {position, source, digest_of({&record, 1}), record.value.size()};
}

void send_by_reference(Context& context, Requests& requests, const PeerId& to, Put put,
                       Requests::Handlers handlers, Duration patience) {
  if (put.references.empty()) {
    requests.send(to, std::move(put), std::move(handlers));
    return;
  }
  // A peer that is still waiting for some source by then would soon be taken for dead.
  const Duration longest =
      Requests::longest_wait(context.config.request_timeout, size_of(put.records)) / 2;
  std::make_shared<PutByReference>(context, requests, to, std::move(put), std::move(handlers))
      ->start(std::min(patience, longest));
}

}  // namespace hivekad::dht
