#include <hivekad/models.hpp>

#include "call.hpp"
#include "node.hpp"
#include "tensors.hpp"

namespace hivekad::python {
namespace {

// The numbers of Python's logging levels.
constexpr int kInfo = 20;
constexpr int kWarning = 30;

nb::object text_or_none(const std::string& text) {
  return text.empty() ? nb::none() : text_of(text);
}

nb::object info_of(const ModelInfo& model) {
  return named("ModelInfo", to_python(model.schema_hash), model.version, to_python(model.digest),
               model.bytes, model.file_bytes, text_or_none(model.name), text_or_none(model.owner));
}

ModelRef to_model(Arg model) {
  if (PyUnicode_Check(model.ptr())) return to_text(model, "model");
  return Bytes(to_bytes(model, "model"));
}

ProgressCallback to_progress(Arg function) {
  if (function.is_none()) return nullptr;
  return [kept = keep(function)](std::uint64_t done, std::uint64_t total) {
    with_python(Place::elsewhere, [&] { invoke(kept.get(), nb::make_tuple(done, total)); });
  };
}

ServeOptions to_serve_options(Arg given) {
  ServeOptions options{
      .ttl = to_duration(given["ttl"], "ttl"),
      .schema = to_schema_options(given["device"], given["requires_grad"], given["variant"]),
      .timeout = to_timeout(given["timeout"]),
      .progress = to_progress(given["progress"]),
      .include = to_texts(given["include"], "include"),
      .exclude = to_texts(given["exclude"], "exclude"),
      .on_offer = [](const Result<>& status) {
        post_log(kWarning, status ? "the model's offer is back" : status.error().message);
      }};
  if (!given["version"].is_none()) options.version = to_count(given["version"], "version");
  if (!given["name"].is_none()) options.name = to_text(given["name"], "name");
  if (!given["sign"].is_none()) options.sign = nb::cast<const SigningKey&>(given["sign"]);
  return options;
}

/// `model` is a dict of tensors, or a path.
nb::object serve_model(const NodeHandle& node, Arg model, Arg given) {
  const ServeOptions options = to_serve_options(given);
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

nb::object offers(const NodeHandle& node, Arg model, Arg timeout) {
  return blocking(
      [host = node.get(), wanted = to_model(model), most = to_timeout(timeout)](
          const std::stop_token& stop) { return list_offers(*host, wanted, {most, stop}); },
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
  return named("FetchedModel", info_of(fetched->model), tensors, holders, fetched->reused);
}

FetchOptions to_fetch_options(Arg given) {
  FetchOptions options{
      .expected = to_descriptions(given["expected"]),
      .max_holders = to_count(given["max_holders"], "max_holders"),
      .timeout = to_timeout(given["timeout"]),
      .progress = to_progress(given["progress"]),
      .on_drop =
          [](const PeerId& holder, const Error& why) {
            post_log(kWarning, "dropped the holder " + holder.to_string() + ": " + why.message);
          },
      .share = to_flag(given["share"]),
      .on_wait = [](const std::string& reason) { post_log(kInfo, "a fetch waits: " + reason); }};
  if (!given["version"].is_none()) options.version = to_count(given["version"], "version");
  if (!given["digest"].is_none()) options.digest = Bytes(to_bytes(given["digest"], "digest"));
  if (!given["max_bytes"].is_none()) options.max_bytes = to_count(given["max_bytes"], "max_bytes");
  return options;
}

nb::object fetch(const NodeHandle& node, Arg model, Arg output, Arg given) {
  return blocking(
      [host = node.get(), wanted = to_model(model), options = to_fetch_options(given),
       is_to_memory = output.is_none(),
       path = to_path(output, "output")](const std::stop_token& stop) {
        FetchOptions stoppable = options;
        stoppable.stop = stop;
        return is_to_memory ? fetch_tensors(*host, wanted, stoppable)
                            : fetch_model(*host, wanted, path, stoppable);
      },
      fetched_of);
}

/// A follower that any thread may use or close, and that loses no version to Ctrl-C.
struct Following {
  struct Turn {
    std::mutex mutex;
    std::optional<FetchedModel> last;
    std::atomic<bool> is_claimed = true;
  };

  Result<FetchedModel> next(const WaitOptions& options) {
    const std::lock_guard lock(turn->mutex);
    if (!turn->is_claimed) return turn->last.value();
    auto fetched = follower.next(options);
    if (!fetched) return fetched;
    turn->last = *fetched;
    turn->is_claimed = false;
    return fetched;
  }

  ModelFollower follower;
  std::stop_source closing;
  std::unique_ptr<Turn> turn = std::make_unique<Turn>();
};

nb::object follow(const NodeHandle& node, Arg model, Arg output, Arg given) {
  require_may_wait();
  const std::stop_source closing;
  FetchOptions options = to_fetch_options(given);
  options.stop = closing.get_token();
  auto follower = without_gil(
      [&, &host = *node.get(), wanted = to_model(model), path = to_path(output, "output")] {
        return ModelFollower::start(host, wanted, path, options);
      });
  return handle_of(share(Following{std::move(follower).value(), closing}));
}

nb::object next_version(const Handle<Following>& self, Arg timeout) {
  return blocking([following = self.get(), most = to_timeout(timeout)](
                      const std::stop_token& stop) { return following->next({most, stop}); },
                  [&self](const Result<FetchedModel>& fetched) {
                    nb::object result = fetched_of(fetched);
                    self->turn->is_claimed = true;
                    return result;
                  });
}

}  // namespace

void bind_models(nb::module_& module) {
  add(module, "serve_model", serve_model);
  add(module, "list_offers", offers);
  add(module, "fetch_model", fetch);
  add(module, "follow_model", follow);

  using Self = Handle<ServedModel>;
  nb::class_<Self> served(module, "ServedModel");
  add(served, "info", [](const Self& self) { return info_of(self->info()); });
  add(served, "left_out", [](const Self& self) {
    nb::dict reasons;
    for (const LeftOut& it : self->left_out()) reasons[text_of(it.path)] = text_of(it.reason);
    return reasons;
  });
  add(served, "check", [](const Self& self) {
    without_gil([&model = *self.get()] {
      model.status().value();
      model.offer_status().value();
    });
  });

  nb::class_<Handle<Following>> follower(module, "ModelFollower");
  add(follower, "next", next_version);
  add(follower, "cancel", [](const Handle<Following>& self) {
    without_gil([&following = *self.get()] { following.closing.request_stop(); });
  });
}

}  // namespace hivekad::python
