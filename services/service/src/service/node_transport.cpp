#include "service/node_transport.hpp"

namespace hivekad::service {
namespace {

std::uint64_t fresh_seed() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

class StreamChannel final : public Channel {
 public:
  explicit StreamChannel(Stream stream) : stream_(std::move(stream)) {}

  const PeerId& peer() const override { return stream_.peer(); }
  std::uint64_t bytes_received() const override { return stream_.bytes_received(); }

  Task<Result<>> send(std::string message) override {
    return Task<Result<>>::from_callback(
        [&](auto done) { stream_.async_send_bytes(std::move(message), {kForever}, done); });
  }

  Task<Result<std::string>> receive(std::size_t max_bytes) override {
    return Task<Result<std::string>>::from_callback(
        [&](auto done) { stream_.async_receive_bytes({max_bytes, kForever}, done); });
  }

  void close() override { stream_.close(); }

 private:
  Stream stream_;
};

}  // namespace

NodeTransport::NodeTransport(Node& node)
    : node_(node.share()), endpoint_(node), random_(fresh_seed()) {}

Task<Result<>> NodeTransport::sleep(const WaitOptions& length) {
  return Task<Result<>>::from_callback([&](auto done) { node_.async_sleep(length, done); });
}

Task<std::vector<StoreResult>> NodeTransport::store(const std::vector<Write>& writes,
                                                    const StoreManyOptions& options) {
  return Task<std::vector<StoreResult>>::from_callback(
      [&](auto done) { node_.async_store_many(writes, options, done); });
}

Task<GetResult> NodeTransport::get(const Id& key, const GetOptions& options) {
  return Task<GetResult>::from_callback([&](auto done) { node_.async_get(key, options, done); });
}

Task<Result<std::vector<Holder>>> NodeTransport::holders(const Id& key,
                                                         const CallOptions& options) {
  return Task<Result<std::vector<Holder>>>::from_callback(
      [&](auto done) { node_.async_holders(key, options, done); });
}

Task<Result<Transport::Lease>> NodeTransport::keep_alive(const Id& key, const Value& value,
                                                         const LeaseOptions& options) {
  return Task<Result<Lease>>::from_callback([&](auto done) {
    node_.async_keep_alive(key, value, options, [done](Result<hivekad::Lease> lease) {
      if (!lease) return done(lease.error());
      const bool local_only = lease->last_renewal().local_only;
      done(Lease{std::make_shared<hivekad::Lease>(std::move(*lease)), local_only});
    });
  });
}

Transport::Watch NodeTransport::watch(const Id& key, std::size_t min_subkeys) {
  const auto watch = std::make_shared<hivekad::Watch>(node_.watch(key, {min_subkeys}));
  return [watch](const WaitOptions& options) {
    return Task<hivekad::Watch::Changes>::from_callback(
        [&](auto done) { watch->async_next(options, done); });
  };
}

Result<> NodeTransport::serve(const std::string& name, Handler handler) {
  return endpoint_.add_async_handler(
      name, [handler = std::move(handler)](const Caller& caller, Value request, auto respond) {
        when_done(handler(caller, std::move(request)), std::move(respond));
      });
}

Task<Result<Value>> NodeTransport::call(const Callee& callee, const std::string& name,
                                        const Value& request, const RpcOptions& options) {
  return Task<Result<Value>>::from_callback(
      [&](auto done) { endpoint_.async_call(callee, name, request, options, done); });
}

Result<> NodeTransport::accept(const std::string& name, Acceptor acceptor) {
  return endpoint_.add_async_stream_handler(
      name, [acceptor = std::move(acceptor)](const Caller& /*caller*/, Stream& stream) {
        acceptor(std::make_shared<StreamChannel>(std::move(stream)));
      });
}

Task<Result<std::shared_ptr<Channel>>> NodeTransport::open(const Callee& callee,
                                                           const std::string& name,
                                                           const RpcOptions& options) {
  return Task<Result<std::shared_ptr<Channel>>>::from_callback([&](auto done) {
    endpoint_.async_open_stream(callee, name, options, [done](Result<Stream> stream) {
      if (!stream) return done(stream.error());
      done(std::make_shared<StreamChannel>(std::move(*stream)));
    });
  });
}

}  // namespace hivekad::service
