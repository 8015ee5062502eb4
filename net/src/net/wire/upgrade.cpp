#include "net/wire/upgrade.hpp"

#include <utility>

namespace hivekad::net {

Upgrade::Agreement::Agreement(Role role, std::string_view protocol, std::string& out)
    : role_(role), proposal_(std::string(protocol)) {
  if (role == Role::dialler) out += proposal_.opening();
}

Result<> Upgrade::Agreement::read(std::string_view& input, std::string& out) {
  if (reached_) return {};
  if (role_ == Role::dialler) {
    const auto agreed = proposal_.read(input);
    if (!agreed) return agreed.error();
    reached_ = *agreed;
  } else {
    const auto chosen = selection_.read(
        input, out, [&](std::string_view name) { return name == proposal_.protocol(); });
    if (!chosen) return chosen.error();
    reached_ = chosen->has_value();
  }
  return {};
}

Upgrade::Upgrade(Role role, const NoiseIdentity& identity, std::string& out)
    : role_(role), security_(role, kNoiseProtocol, out), noise_(role, identity) {
  // We have nothing else to propose, so there is no reason to wait for the answer.
  if (role == Role::dialler) noise_.start(out);
}

Result<std::optional<Secured>> Upgrade::read(std::span<char> input, std::string& out) {
  std::string_view text(input.data(), input.size());
  if (auto read = security_.read(text, out); !read) return read.error();
  input = input.last(text.size());

  if (auto read = read_noise(input, out); !read) return read.error();
  if (!noise_.done()) return std::nullopt;

  const auto ready = read_secured(input, out);
  if (!ready) return ready.error();
  if (!*ready) return std::nullopt;
  return std::move(secured_);
}

Result<> Upgrade::read_noise(std::span<char>& input, std::string& out) {
  while (!noise_.done()) {
    const auto message = records_.next(input);
    if (!message) break;
    if (auto read = noise_.read(*message, out); !read) return read;
  }
  return {};
}

Result<bool> Upgrade::read_secured(std::span<char> input, std::string& out) {
  std::string answer;
  if (!secured_) {
    secured_.emplace(Secured{
        role_, noise_.peer(), noise_.split(), {}, noise_.sponsor(), noise_.early_protocols()});
    if (!noise_.muxer_agreed()) muxer_.emplace(role_, kYamuxProtocol, answer);
  }
  while (true) {
    auto text = secured_->channel.open(input);
    if (!text) return text.error();
    if (!*text) break;
    if (auto read = muxer_ ? muxer_->read(**text, answer) : Result<>(); !read) return read.error();
    secured_->early_data += **text;
  }
  std::string scratch;
  out += secured_->channel.seal(answer, scratch);
  return !muxer_ || muxer_->reached();
}

}  // namespace hivekad::net
