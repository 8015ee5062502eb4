#include "coordination/events/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "coordination/events/names.hpp"

namespace hivekad::coordination {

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

void Dispatcher::push(std::vector<Inbox::Arrived> events) {
  const std::lock_guard lock(mutex_);
  batches_.push_back(std::move(events));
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
    std::vector<Inbox::Arrived> batch = std::move(batches_.front());
    batches_.pop_front();
    lock.unlock();
    std::size_t bytes = 0;
    for (Inbox::Arrived& arrived : batch) {
      bytes += arrived.event.bytes();
      handle(arrived);
    }
    hooks_.on_handled(bytes);
    lock.lock();
  }
  is_running_ = false;
  const auto joiners = std::exchange(joiners_, {});
  auto handlers = std::exchange(handlers_, {});
  lock.unlock();
  handlers.clear();
  for (const auto& done : joiners) done();
}

void Dispatcher::handle(Inbox::Arrived& arrived) {
  auto& [packed, sender, missed] = arrived;
  if (const auto earlier = untold_.extract(sender)) missed += earlier.mapped();
  auto payload = unpack_payload(packed.payload);
  if (!payload) ++missed;
  const bool is_told = payload && deliver({packed.topic, std::move(*payload), sender, missed});
  if (!is_told && missed != 0) untold_[sender] = missed;
}

bool Dispatcher::deliver(const Event& event) {
  bool has_run = false;
  bool has_removed = false;
  std::unique_lock lock(mutex_);
  const Events::HandlerId last = last_id_;
  // Looked up anew each time, since a handler may remove others.
  for (auto next = handlers_.begin();
       !is_stopped_ && next != handlers_.end() && next->first <= last;) {
    const Events::HandlerId id = next->first;
    if (next->second.topic == event.topic) {
      auto handler = next->second.handler;
      has_run = true;
      has_removed = has_removed || next->second.is_once;
      if (next->second.is_once) handlers_.erase(next);
      lock.unlock();
      run(*std::exchange(handler, nullptr), event);
      lock.lock();
    }
    next = handlers_.upper_bound(id);
  }
  lock.unlock();
  // Only now, so that a handler which subscribes again misses nothing.
  if (has_removed) hooks_.on_removed(event.topic);
  return has_run;
}

void Dispatcher::run(const Events::Handler& handler, const Event& event) const {
  const auto failure_of = [](const auto& call) -> std::optional<std::string> {
    try {
      call();
      return std::nullopt;
    } catch (const std::exception& error) {
      return printable(error.what());
    } catch (...) {
      return "the handler threw something that is no exception";
    }
  };
  const auto failure = failure_of([&] { handler(event); });
  if (!failure || !hooks_.on_handler_error) return;
  failure_of([&] { hooks_.on_handler_error(event, {ErrorCode::handler_failed, *failure}); });
}

}  // namespace hivekad::coordination
