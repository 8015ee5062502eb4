#include <hivekad/models.hpp>

#include "call.hpp"
#include "node.hpp"
#include "tensors.hpp"

namespace hivekad::python {
namespace {

nb::object info_of(const ModelInfo& model) {
  return named("ModelInfo", to_python(model.schema_hash), model.version, to_python(model.digest),
               model.bytes);
}

ProgressCallback to_progress(Arg function) {
  if (function.is_none()) return nullptr;
  return [kept = keep(function)](std::uint64_t done, std::uint64_t total) {
    with_python(Place::elsewhere, [&] { invoke(kept.get(), nb::make_tuple(done, total)); });
  };
}

/// `model` is a dict of tensors, or a path.
nb::object serve(const NodeHandle& node, Arg model, Arg version, Arg ttl, Arg device,
                 Arg requires_grad, Arg timeout, Arg progress) {
  const ServeOptions options{to_count(version, "version"), to_duration(ttl, "ttl"),
                             to_schema_options(device, requires_grad), to_timeout(timeout),
                             to_progress(progress)};
  const auto start = [&](auto source) {
    return blocking(
        [host = node.get(), source = std::move(source), options](const std::stop_token& stop) {
          ServeOptions stoppable = options;
          stoppable.stop = stop;
          return share_result(ServedModel::start(*host, source, stoppable));
        },
        as_handle);
  };
  if (!PyDict_Check(model.ptr())) return start(to_path(model, "model"));
  NamedTensors tensors;
  for (const auto [name, tensor] : nb::borrow<nb::dict>(model)) {
    tensors.emplace(to_text(name, "a tensor's name"), to_tensor(tensor).tensor);
  }
  return start(std::move(tensors));
}

nb::object offers(const NodeHandle& node, Arg schema, Arg timeout) {
  return blocking(
      [host = node.get(), hash = Bytes(to_bytes(schema, "schema_hash")),
       most = to_timeout(timeout)](const std::stop_token& stop) {
        return list_offers(*host, hash, {most, stop});
      },
      [](const auto& found) {
        return list_of(found.value(), [](const ModelOffer& offer) {
          return named("ModelOffer", info_of(offer.model), peer_of(offer.peer),
                       texts_of(offer.addresses));
        });
      });
}

nb::object fetched_of(const Result<FetchedModel>& fetched) {
  nb::dict tensors;
  nb::dict holders;
  for (const auto& [name, tensor] : fetched->tensors) tensors[text_of(name)] = tensor_of(tensor);
  for (const auto& [peer, bytes] : fetched->holders) holders[peer_of(peer)] = bytes;
  return named("FetchedModel", info_of(fetched->model), tensors, holders);
}

nb::object fetch(const NodeHandle& node, Arg schema, Arg output, Arg version, Arg digest,
                 Arg expected, Arg max_holders, Arg timeout, Arg progress) {
  FetchOptions options{.expected = to_descriptions(expected),
                       .max_holders = to_count(max_holders, "max_holders"),
                       .timeout = to_timeout(timeout),
                       .progress = to_progress(progress)};
  if (!version.is_none()) options.version = to_count(version, "version");
  if (!digest.is_none()) options.digest = Bytes(to_bytes(digest, "digest"));
  return blocking(
      [host = node.get(), hash = Bytes(to_bytes(schema, "schema_hash")), options,
       is_to_memory = output.is_none(),
       path = to_path(output, "output")](const std::stop_token& stop) {
        FetchOptions stoppable = options;
        stoppable.stop = stop;
        return is_to_memory ? fetch_tensors(*host, hash, stoppable)
                            : fetch_model(*host, hash, path, stoppable);
      },
      fetched_of);
}

}  // namespace

void bind_models(nb::module_& module) {
  add(module, "serve_model", serve);
  add(module, "list_offers", offers);
  add(module, "fetch_model", fetch);

  using Self = Handle<ServedModel>;
  nb::class_<Self> type(module, "ServedModel");
  add(type, "info", [](const Self& self) { return info_of(self->info()); });
  add(type, "check",
      [](const Self& self) { without_gil([&model = *self.get()] { model.status().value(); }); });
}

}  // namespace hivekad::python
