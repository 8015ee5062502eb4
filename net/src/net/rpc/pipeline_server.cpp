#include <utility>

#include "net/rpc/pipeline.hpp"
#include "net/rpc/pipeline_messages.hpp"

namespace hivekad::net {
namespace {

class PipelineSession final : public ServerSession {
 public:
  PipelineSession(Loop& loop, Host& host, const Router& router)
      : loop_(loop), host_(host), router_(router) {}

 private:
  void on_message(std::string_view message) override {
    auto request = PipelineMessage::decode(message);
    if (!request) return end();
    const std::uint64_t id = request->id;
    if (request->type == PipelineMessage::kCancel) {
      if (auto cancelled = running_.extract(id)) cancelled.mapped().request_stop();
      return stream_.set_idle(running_.empty());
    }

    const auto kind = request->type == 0 ? CallKind::value : CallKind::unary;
    const bool is_known = request->type == static_cast<std::int64_t>(kind);
    const CallHandler* handler = is_known ? router_.find(request->text, kind) : nullptr;
    if (handler == nullptr) return reply({PipelineMessage::kUseAStream, id});
    stream_.set_idle(false);
    const auto respond = [this, self = shared_from_this(), id](Result<std::string> outcome) {
      answer(id, std::move(outcome));
    };
    (*handler)({stream_.peer(), std::move(request->payload), running_[id], respond});
  }

  void on_end() override {
    for (auto& [id, stop] : std::exchange(running_, {})) stop.request_stop();
  }

  void answer(std::uint64_t id, Result<std::string> outcome) {
    // An ended session has no calls running, so this never reaches a host that is gone.
    if (running_.erase(id) == 0) return;
    stream_.set_idle(running_.empty());
    if (!outcome) {
      const bool threw = outcome.error().code == ErrorCode::handler_failed;
      return reply({threw ? PipelineMessage::kHandlerFailed : PipelineMessage::kRefused, id,
                    outcome.error().message.substr(0, kMaxPipelinedBytes)});
    }
    if (outcome->size() <= kMaxPipelinedBytes) {
      return reply({PipelineMessage::kReply, id, {}, std::move(*outcome)});
    }
    std::string head = big_endian(id) + big_endian(outcome->size());
    send_and_close(Channel::on(loop_, host_.open(stream_.peer(), kLargeReplyProtocol)),
                   std::move(head), std::move(*outcome));
  }

  void reply(PipelineMessage message) {
    if (!send(std::move(message).encode())) end();
  }

  Loop& loop_;
  Host& host_;
  const Router& router_;
  std::map<std::uint64_t, std::stop_source> running_;
};

}  // namespace

void serve_pipeline(Loop& loop, Host& host, const Router& router, Stream stream) {
  std::make_shared<PipelineSession>(loop, host, router)
      ->start(std::move(stream), kMaxPipelineMessageBytes);
}

}  // namespace hivekad::net
