#include "models/offers/signpost.hpp"

#include <algorithm>
#include <memory>

#include <hivekad/errors.hpp>

#include "service/shapes.hpp"

namespace hivekad::models {

Write signpost_to(const Offer& offer) {
  const ModelInfo& model = offer.model();
  const Contact& holder = offer.holder;
  return {.key = model.schema_hash,
          .value = Map{{"peer", service::bytes_of(holder.peer)},
                       {"version", model.version},
                       {"digest", model.digest},
                       {"bytes", model.bytes},
                       {"addresses", List(holder.addresses.begin(), holder.addresses.end())},
                       {"moved", true}},
          .subkey = fmt::format("model/{}/{}/{}", holder.peer.to_string(), model.version,
                                model.digest.hex())};
}

void turn_away_older_peers(Endpoint& endpoint, const ModelInfo& model) {
  const auto answer = [](const Caller& /*caller*/, Stream& stream) {
    // Only a stream that carries messages can carry an error.
    const auto kept = std::make_shared<Stream>(std::move(stream));
    kept->async_receive_bytes({.max_bytes = 64}, [kept](const auto& /*request*/) {
      kept->fail("it has a later release of hivekad, with another protocol: upgrade this peer");
    });
  };
  // This fails only if the node serves the same model already, and so has the handler.
  static_cast<void>(endpoint.add_async_stream_handler(
      fmt::format("/hivekad/model/1.0.0/{}/{}", model.version, model.digest.hex()), answer));
}

bool has_older_holders(Node& node, const Bytes& schema_hash, const GetOptions& options) {
  if (schema_hash.empty()) return false;
  const GetResult found = node.get(schema_hash, options);
  return found && std::ranges::any_of(found->items, [](const Item& item) {
           const auto* fields = item.value.get_if<Map>();
           return fields && fields->find("digest") && fields->find("peer") &&
                  !fields->find("moved");
         });
}

}  // namespace hivekad::models
