#include <hivekad/models.hpp>

#include "models/fetcher.hpp"
#include "models/output/memory_output.hpp"

namespace hivekad {
namespace {

using models::Fetcher;

Result<Fetcher::Outcome> fetch_once(const Fetcher& fetcher, models::Output& output) {
  const auto choice = fetcher.choose_for(output);
  return choice ? fetcher.bring(*choice, output) : choice.error();
}

}  // namespace

Result<FetchedModel> fetch_model(Node& node, const ModelRef& model,
                                 const std::filesystem::path& output, const FetchOptions& options) {
  const auto fetcher = Fetcher::make(node, model, options);
  auto opened = fetcher ? models::open_disk_output(output, options) : fetcher.error();
  auto outcome = opened ? fetch_once(*fetcher, **opened) : opened.error();
  if (!outcome) return outcome.error();
  // Another fetch may be waiting for it.
  opened->reset();
  outcome->transfer->linger(options.stop);
  return std::move(outcome->fetched);
}

Result<FetchedModel> fetch_tensors(Node& node, const ModelRef& model, const FetchOptions& options) {
  const auto fetcher = Fetcher::make(node, model, options);
  models::MemoryOutput output(options);
  auto outcome = fetcher ? fetch_once(*fetcher, output) : fetcher.error();
  if (!outcome) return outcome.error();
  outcome->transfer->linger(options.stop);
  outcome->fetched.tensors = output.tensors();
  return std::move(outcome->fetched);
}

}  // namespace hivekad
