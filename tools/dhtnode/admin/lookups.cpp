#include "dhtnode/admin/lookups.hpp"

#include <chrono>
#include <utility>

#include <hivekad/errors.hpp>

#include "common/options.hpp"
#include "dhtnode/admin/documents.hpp"
#include "dhtnode/admin/peer_documents.hpp"

namespace hivekad::tools::admin {
namespace {

constexpr std::size_t kMaxLookups = 4;
/// For each of a look-up's two steps.
constexpr Duration kTimeout = std::chrono::seconds(10);

Result<Id> id_of(const std::string& key, std::string_view form_name) {
  enum Form { text, literal, hex, id };
  const auto form = parse_choice(form_name, {"text", "literal", "hex", "id"});
  if (!form) return form.error().within("as");
  if (*form == text) return Id::of(key);
  if (*form == id) return Id::from_hex(key);
  if (*form == hex) {
    const auto bytes = Bytes::from_hex(key);
    return bytes ? Result<Id>(Id::of(*bytes)) : bytes.error();
  }
  const auto value = Value::parse(key);
  return value ? Result<Id>(Id::of(*value)) : value.error();
}

struct Question {
  Id key;
  /// How many of a dictionary's items to skip.
  std::size_t offset = 0;
};

Result<Question> question_in(const std::string& body) {
  const auto document = Value::parse(body);
  if (!document) return document.error().within("the body");
  const Map* members = document->get_if<Map>();
  const Value* key = members != nullptr ? members->find("key") : nullptr;
  const Value* form = members != nullptr ? members->find("as") : nullptr;
  const auto is_text = [](const Value* value) { return value->get_if<std::string>() != nullptr; };
  if (key == nullptr || !is_text(key) || (form != nullptr && !is_text(form))) {
    return Error{ErrorCode::invalid_argument,
                 R"(the body must be {"key": TEXT}, or {"key": TEXT, "as": FORM})"};
  }
  const auto id = id_of(key->as<std::string>(), form != nullptr ? form->as<std::string>() : "text");
  if (!id) return id.error();
  const Value* offset = members->find("offset");
  if (offset == nullptr) return Question{*id};
  const auto* number = offset->get_if<std::int64_t>();
  if (number == nullptr || *number < 0) {
    return Error{ErrorCode::invalid_argument, "the offset must be a whole number, 0 or more"};
  }
  return Question{*id, static_cast<std::size_t>(*number)};
}

}  // namespace

struct Lookups::Lookup : std::enable_shared_from_this<Lookup> {
  Question question;
  HttpServer::Respond respond;
  Map document;
  bool has_majority = false;

  void add(const Map& members) { document.insert(document.end(), members.begin(), members.end()); }
};

/// Takes an outcome off the node's loop at once, and goes on with it on our thread.
template <class T>
Node::Callback<T> Lookups::resume(Lookup& lookup, std::function<void(Lookup&, const T&)> step) {
  return
      [post = server_.poster(), weak = lookup.weak_from_this(), step = std::move(step)](T outcome) {
        post([weak, step, shared = std::make_shared<T>(std::move(outcome))] {
          if (const auto alive = weak.lock()) step(*alive, *shared);
        });
      };
}

void Lookups::serve(const HttpRequest& request, const HttpServer::Respond& respond) {
  // No other site's page can send this type without our leave, even from an old browser.
  if (!lower_case(request.header("content-type")).starts_with("application/json")) {
    return respond(error_response(
        415, {ErrorCode::invalid_argument, "the Content-Type must be application/json"}));
  }
  const auto question = question_in(request.body);
  if (!question) return respond(error_response(400, question.error()));
  if (under_way_.size() == kMaxLookups) {
    return respond(error_response(
        429, fail(ErrorCode::refused, "{} look-ups are under way already", kMaxLookups)));
  }
  Lookup& lookup = *under_way_.emplace_back(std::make_shared<Lookup>());
  lookup.question = *question;
  lookup.respond = respond;
  lookup.add({{"key_id", question->key.hex()}});

  // The holders come first, since reading the latest value repairs those that are stale.
  using Holders = Result<std::vector<Holder>>;
  const auto on_holders = [this](Lookup& resumed, const Holders& holders) {
    const Survey survey(node_, resumed.question.key, holders ? *holders : std::vector<Holder>());
    resumed.add(survey.document());
    resumed.has_majority = survey.has_majority();
    holders ? read_value(resumed) : give_up(resumed, holders.error());
  };
  node_.async_holders(question->key, {kTimeout}, resume<Holders>(lookup, on_holders));
}

void Lookups::read_value(Lookup& lookup) {
  const auto on_read = [this](Lookup& resumed, const GetResult& found) {
    if (!found && found.error().code != ErrorCode::not_found) {
      return give_up(resumed, found.error());
    }
    resumed.add({{"outcome", found ? "found" : resumed.has_majority ? "absent" : "unknown"}});
    resumed.add(found ? found_document(*found, resumed.question.offset, unix_now())
                      : Map{{"subkeys", 0}, {"items", List()}, {"next", Value()}});
    finish(resumed, json_response(resumed.document));
  };
  node_.async_get(lookup.question.key, {.latest = true, .timeout = kTimeout},
                  resume<GetResult>(lookup, on_read));
}

void Lookups::give_up(Lookup& lookup, const Error& error) {
  lookup.add({{"outcome", "unknown"}});
  finish(lookup,
         error_response(error.code == ErrorCode::timed_out ? 504 : 503, error, lookup.document));
}

void Lookups::finish(Lookup& lookup, const HttpResponse& response) {
  under_way_.remove(lookup.shared_from_this());
  lookup.respond(response);
}

}  // namespace hivekad::tools::admin
