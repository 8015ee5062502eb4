#pragma once

#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include <hivekad/result.hpp>

namespace hivekad::test {

/// EXPECT_TRUE(succeeds(result)) prints the error when there is one.
template <class T>
testing::AssertionResult succeeds(const Result<T>& result) {
  if (result) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << to_string(result.error().code) << ": " << result.error().message;
}

/// Whether the result is an error of that code whose message has that text.
template <class T>
testing::AssertionResult fails(const Result<T>& result, ErrorCode code,
                               std::string_view text = {}) {
  if (result) return testing::AssertionFailure() << "it succeeded";
  const Error& error = result.error();
  if (error.code == code && error.message.find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << to_string(error.code) << ": " << error.message;
}

}  // namespace hivekad::test
