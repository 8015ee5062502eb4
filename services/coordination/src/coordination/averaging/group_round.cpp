#include "coordination/averaging/group_round.hpp"

#include <algorithm>
#include <utility>

#include "service/deadline.hpp"

namespace hivekad::coordination::averaging {
namespace {

using hivekad::averaging::Link;
using service::when_done;

Error lost(std::size_t rank, std::string_view reason) {
  return fail(ErrorCode::unreachable, "rank {} dropped out: {}", rank, reason);
}

}  // namespace

GroupRound::GroupRound(std::shared_ptr<Transport> transport, Hello hello,
                       std::vector<Destination> members, AllReducePlan plan,
                       std::vector<Tensor> means)
    : transport_(std::move(transport)),
      hello_(std::move(hello)),
      plan_(std::move(plan)),
      means_(std::move(means)),
      answer_(write_answer(plan_)),
      change_(*transport_) {
  for (Destination& it : members) members_.push_back({std::move(it)});
  members_[plan_.self].weight = plan_.weight;
}

Task<Result<>> GroupRound::run(WaitOptions wait) {
  const auto self = shared_from_this();
  const service::Deadline deadline(*transport_, wait);
  for (std::size_t rank = 0; rank < members_.size(); ++rank) {
    if (rank == plan_.self) continue;
    when_done(greet(rank), [self, rank](const Result<double>& weight) {
      if (!weight) return self->give_up(weight.error());
      self->members_[rank].weight = *weight;
      self->wake();
    });
  }
  while (!failure_) {
    has_news_ = false;
    const bool is_busy = advance();
    if (failure_ || is_finished()) break;
    // Reducing yields after each part, so that the loop serves others meanwhile.
    const WaitOptions pause =
        deadline.until(transport_->now() + (is_busy ? Duration() : grace_ / 8));
    auto waiting =
        is_busy ? transport_->sleep(pause) : change_.wait([this] { return has_news_; }, pause);
    const Result<> waited = co_await waiting;
    if (wait.stop.stop_requested()) give_up(call_cancelled());
    if (!waited && waited.error().code != ErrorCode::timed_out) give_up(waited.error());
    const Result<> lasts = deadline.is_over() ? deadline.timed_out(awaited()) : check_for_silence();
    if (lasts) continue;
    // We have the mean, even if somebody never confirms that it has our share of it.
    if (round_ && round_->is_settled() && round_->losses().empty()) break;
    give_up(lasts.error());
  }
  is_over_ = true;
  ending_.request_stop();
  for (Member& member : members_) {
    close(member.opened);
    close(member.admitted);
  }
  co_return failure_ ? Result<>(*failure_) : Result<>();
}

Task<Result<double>> GroupRound::greet(std::size_t rank) {
  const auto self = shared_from_this();
  const RpcOptions options{kForever, ending_.get_token()};
  Member& member = members_[rank];
  auto opening = transport_->open(member.destination.callee, member.destination.handler, options);
  const Result<std::shared_ptr<Channel>> channel = co_await opening;
  if (!channel) co_return lost(rank, channel.error().message);
  member.opened.channel = *channel;
  if (is_over_) close(member.opened);
  static_cast<void>((*channel)->send(write_hello(hello_)));
  auto receiving = (*channel)->receive(kMaxAnswerBytes);
  const Result<std::string> answer = co_await receiving;
  if (!answer) co_return lost(rank, answer.error().message);
  co_return check_answer(*answer, rank, plan_);
}

bool GroupRound::expects(const Hello& hello) const {
  return !is_over_ && hello.generation_id == hello_.generation_id && hello.round == hello_.round;
}

void GroupRound::admit(const Hello& hello, const std::shared_ptr<Channel>& channel) {
  const auto rank = static_cast<std::size_t>(hello.rank);
  if (rank >= members_.size() || rank == plan_.self || members_[rank].admitted.channel ||
      members_[rank].destination.callee.peer != channel->peer()) {
    return channel->close();
  }
  members_[rank].admitted = {.channel = channel, .is_answering = true};
  when_done(channel->send(answer_), [self = shared_from_this(), rank](const Result<>& /*sent*/) {
    Stream& stream = self->members_[rank].admitted;
    stream.is_answering = false;
    self->is_over_ ? self->close(stream) : self->wake();
  });
}

void GroupRound::on_generation_end(const std::string& reason, Duration grace) {
  if (generation_end_) return;
  generation_end_ = reason;
  grace_ = grace;
  last_progress_at_ = transport_->now();
  // Later, since the member is in the middle of a change.
  when_done(transport_->sleep({Duration()}),
            [self = shared_from_this()](const Result<>& /*slept*/) { self->wake(); });
}

bool GroupRound::advance() {
  if (!round_) start_when_all_have_answered();
  if (!round_) return false;
  const bool has_reduced = round_->step(transport_->now());
  if (has_reduced) ++parts_handled_;
  for (std::size_t rank = 0; rank < members_.size(); ++rank) {
    serve(Role::reducer, rank);
    serve(Role::sender, rank);
  }
  if (const auto losses = round_->losses(); !losses.empty()) {
    give_up(lost(losses.front().peer, losses.front().reason));
  }
  return has_reduced;
}

void GroupRound::start_when_all_have_answered() {
  if (!std::ranges::all_of(members_, [](const Member& it) { return it.weight.has_value(); }))
    return;
  if (std::ranges::all_of(members_, [](const Member& it) { return it.weight == 0.0; })) {
    return give_up({ErrorCode::invalid_argument, "the weights of all members are 0"});
  }
  round_.emplace(plan_, means_, transport_->now());
}

void GroupRound::serve(Role role, std::size_t rank) {
  Stream& stream = stream_of(role, rank);
  if (!stream.channel || stream.is_answering) return;
  Link& link = *round_->link(role, rank);
  // Until a member has opened its stream, only ours can show that it has given the round up.
  const bool is_watching = link.is_over() && !members_[rank].admitted.channel;
  if (link.is_over() && !is_watching) return close(stream);

  const std::size_t max_bytes = is_watching ? 1 : link.max_input_bytes();
  if (max_bytes != 0 && !std::exchange(stream.is_reading, true)) {
    when_done(stream.channel->receive(max_bytes),
              std::bind_front(&GroupRound::on_received, shared_from_this(), role, rank));
  }
  const auto output = stream.is_writing ? std::nullopt : link.take_output();
  if (!output) return;
  stream.is_writing = true;
  std::string message;
  message.reserve(output->head.size() + output->data.size());
  message.append(output->head).append(output->data);
  when_done(stream.channel->send(std::move(message)),
            [self = shared_from_this(), &stream, &link](const Result<>& sent) {
              stream.is_writing = false;
              sent ? link.on_sent(self->transport_->now()) : link.fail(sent.error().message);
              if (sent) ++self->parts_handled_;
              self->wake();
            });
}

void GroupRound::on_received(Role role, std::size_t rank, Result<std::string> message) {
  if (is_over_) return;
  stream_of(role, rank).is_reading = false;
  Link& link = *round_->link(role, rank);
  if (!members_[rank].admitted.channel && link.is_over()) {
    return give_up(lost(rank, "it never sent its parts"));
  }
  // A sender closes its stream once it has all replies. By then that is no loss.
  if (!message) link.fail(message.error().message);
  if (message) link.receive(std::make_shared<std::string>(std::move(*message)), transport_->now());
  wake();
}

GroupRound::Stream& GroupRound::stream_of(Role role, std::size_t rank) {
  return role == Role::reducer ? members_[rank].opened : members_[rank].admitted;
}

void GroupRound::close(Stream& stream) {
  // The answer must arrive, since it may show the other member why the round has failed.
  if (!stream.channel || stream.is_answering) return;
  if (!std::exchange(stream.is_closed, true)) stream.channel->close();
}

/// It also waits until the others have our replies, so that we may then exit without failing them.
bool GroupRound::is_finished() {
  if (!round_ || !round_->is_settled()) return false;
  for (std::size_t rank = 0; rank < members_.size(); ++rank) {
    if (rank != plan_.self && !members_[rank].admitted.is_closed) return false;
  }
  return true;
}

std::uint64_t GroupRound::progress() const {
  std::uint64_t total = parts_handled_;
  for (const Member& member : members_) {
    for (const Stream* stream : {&member.opened, &member.admitted}) {
      if (stream->channel) total += stream->channel->bytes_received();
    }
  }
  return total;
}

Result<> GroupRound::check_for_silence() {
  if (!generation_end_) return {};
  const std::uint64_t so_far = progress();
  if (std::exchange(last_progress_, so_far) != so_far) last_progress_at_ = transport_->now();
  if (transport_->now() - last_progress_at_ < grace_) return {};
  return fail(ErrorCode::unreachable, "the generation has ended, since {}", *generation_end_);
}

std::string GroupRound::awaited() const {
  const auto silent = std::ranges::find_if(members_, [](const Member& it) { return !it.weight; });
  if (silent == members_.end()) return "while the parts were on their way";
  return fmt::format("waiting for rank {} to call average()", silent - members_.begin());
}

void GroupRound::give_up(Error error) {
  if (!failure_ && !is_over_) failure_ = std::move(error);
  wake();
}

void GroupRound::wake() {
  has_news_ = true;
  change_.notify();
}

}  // namespace hivekad::coordination::averaging
