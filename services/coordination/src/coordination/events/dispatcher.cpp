#include "coordination/events/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/text.hpp>

#include "coordination/events/payload.hpp"

namespace hivekad::coordination {
namespace {

std::optional<std::string> failure_of(const auto& call) {
  try {
    call();
    return std::nullopt;
  } catch (const std::exception& error) {
    return printable(error.what());
  } catch (...) {
    return "the handler threw something that is no exception";
  }
}

}  // namespace

Dispatcher::~Dispatcher() {
  // It has done its work, since it keeps this object alive.
  if (thread_.joinable()) thread_.detach();
}

Events::HandlerId Dispatcher::add(const std::string& topic, Events::Handler handler, bool is_once) {
  const std::lock_guard lock(mutex_);
  if (!is_running_ && !is_stopped_) {
    thread_ = std::thread(&Dispatcher::work, shared_from_this());
    is_running_ = true;
  }
  handlers_[++last_id_] = {topic, std::make_shared<const Events::Handler>(std::move(handler)),
                           is_once};
  return last_id_;
}

std::optional<std::string> Dispatcher::remove(Events::HandlerId id) {
  std::unique_lock lock(mutex_);
  const auto removed = handlers_.extract(id);
  lock.unlock();
  return removed ? std::optional(removed.mapped().topic) : std::nullopt;
}

bool Dispatcher::has_handler(const std::string& topic) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(handlers_,
                             [&](const auto& entry) { return entry.second.topic == topic; });
}

void Dispatcher::push(Inbox::Arrived batch) {
  const std::lock_guard lock(mutex_);
  batches_.push_back(std::move(batch));
  changed_.notify_one();
}

void Dispatcher::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  changed_.notify_one();
}

void Dispatcher::join() {
  std::unique_lock lock(mutex_);
  if (!thread_.joinable() || thread_.get_id() == std::this_thread::get_id()) return;
  std::thread thread = std::move(thread_);
  lock.unlock();
  thread.join();
}

void Dispatcher::when_ended(std::function<void()> done) {
  std::unique_lock lock(mutex_);
  if (is_running_) return joiners_.push_back(std::move(done));
  lock.unlock();
  done();
}

void Dispatcher::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_stopped_ || !batches_.empty(); });
    if (is_stopped_) break;
    const Inbox::Arrived batch = std::move(batches_.front());
    batches_.pop_front();
    lock.unlock();
    handle_all(batch);
    lock.lock();
  }
  is_running_ = false;
  const auto joiners = std::exchange(joiners_, {});
  auto handlers = std::exchange(handlers_, {});
  lock.unlock();
  handlers.clear();
  for (const auto& done : joiners) done();
}

void Dispatcher::handle_all(const Inbox::Arrived& batch) {
  Event event{.sender = batch.sender, .missed = batch.missed};
  if (const auto earlier = untold_.extract(batch.sender)) event.missed += earlier.mapped();
  for (auto next = batch.events.begin(); next != batch.events.end();) {
    const std::function<void()> handle_some = [&] {
      while (next != batch.events.end() && !spent_topic_) handle(*next++, event);
    };
    if (hooks_.around_handlers) failure_of([&] { hooks_.around_handlers(handle_some); });
    handle_some();
    // After the handlers, so that one which subscribes again misses nothing. Outside the user's
    // lock, since it may need the node's.
    if (const auto topic = std::exchange(spent_topic_, {})) hooks_.on_removed(*topic);
  }
  if (event.missed != 0) untold_[batch.sender] = event.missed;
  hooks_.on_handled(batch.bytes);
}

void Dispatcher::handle(const EventView& packed, Event& event) {
  auto payload = unpack_payload(packed.payload);
  if (!payload) {
    ++event.missed;
    return;
  }
  if (event.topic != packed.topic) event.topic = packed.topic;
  event.payload = std::move(*payload);
  if (deliver(event)) event.missed = 0;
}

bool Dispatcher::deliver(const Event& event) {
  bool has_run = false;
  std::unique_lock lock(mutex_);
  const Events::HandlerId last = last_id_;
  // Looked up anew each time, since a handler may remove others.
  for (auto next = handlers_.begin();
       !is_stopped_ && next != handlers_.end() && next->first <= last;) {
    const Events::HandlerId id = next->first;
    if (next->second.topic == event.topic) {
      auto handler = next->second.handler;
      has_run = true;
      if (next->second.is_once) {
        spent_topic_ = event.topic;
        handlers_.erase(next);
      }
      lock.unlock();
      run(*std::exchange(handler, nullptr), event);
      lock.lock();
    }
    next = handlers_.upper_bound(id);
  }
  return has_run;
}

void Dispatcher::run(const Events::Handler& handler, const Event& event) const {
  const auto failure = failure_of([&] { handler(event); });
  if (!failure || !hooks_.on_handler_error) return;
  failure_of([&] { hooks_.on_handler_error(event, {ErrorCode::handler_failed, *failure}); });
}

}  // namespace hivekad::coordination
