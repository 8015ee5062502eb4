#pragma once

#include <memory>
#include <utility>

#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/execution/outstanding_work.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>

#include <hivekad/node.hpp>

// A Node's calls for Asio's completion tokens:
//
//   auto found = co_await hivekad::async_get(node, "key", {.latest = true}, asio::use_awaitable);
//
// The handler runs on its own executor, and gets the same outcome as a callback would. With a
// token that starts lazily, as use_awaitable does, the node has to outlive the wait.

namespace hivekad {
namespace detail {

/// `start` is given the callback to pass to the node.
template <class T, class Token, class Start>
auto initiate(Token&& token, Start start) {
  namespace asio = boost::asio;
  auto initiation = [](auto handler, const Start& begin) {
    // Keeps the handler's context from running out of work meanwhile.
    auto executor = asio::prefer(asio::get_associated_executor(handler),
                                 asio::execution::outstanding_work.tracked);
    // Shared, since a callback has to be copyable and a handler need not be.
    auto shared = std::make_shared<decltype(handler)>(std::move(handler));
    begin([executor, shared](T outcome) {
      asio::post(executor, [handler = std::move(*shared), outcome = std::move(outcome)]() mutable {
        std::move(handler)(std::move(outcome));
      });
    });
  };
  return asio::async_initiate<Token, void(T)>(initiation, token, std::move(start));
}

}  // namespace detail

template <class Token>
auto async_store(Node& node, Key key, Value value, WriteOptions options, Token&& token) {
  return detail::initiate<StoreResult>(
      std::forward<Token>(token),
      [&node, key, value = std::move(value), options = std::move(options)](auto done) {
        node.async_store(key, value, options, std::move(done));
      });
}

template <class Token>
auto async_get(Node& node, Key key, GetOptions options, Token&& token) {
  return detail::initiate<GetResult>(std::forward<Token>(token), [&node, key, options](auto done) {
    node.async_get(key, options, std::move(done));
  });
}

template <class Token>
auto async_remove(Node& node, Key key, RemoveOptions options, Token&& token) {
  return detail::initiate<StoreResult>(std::forward<Token>(token),
                                       [&node, key, options = std::move(options)](auto done) {
                                         node.async_remove(key, options, std::move(done));
                                       });
}

template <class Token>
auto async_store_many(Node& node, std::vector<Write> writes, StoreManyOptions options,
                      Token&& token) {
  return detail::initiate<std::vector<StoreResult>>(
      std::forward<Token>(token), [&node, writes = std::move(writes), options](auto done) {
        node.async_store_many(writes, options, std::move(done));
      });
}

template <class Token>
auto async_get_many(Node& node, std::vector<Key> keys, GetOptions options, Token&& token) {
  return detail::initiate<std::vector<GetResult>>(
      std::forward<Token>(token), [&node, keys = std::move(keys), options](auto done) {
        node.async_get_many(keys, options, std::move(done));
      });
}

template <class Token>
auto async_keep_alive(Node& node, Key key, Value value, LeaseOptions options, Token&& token) {
  return detail::initiate<Result<Lease>>(
      std::forward<Token>(token),
      [&node, key, value = std::move(value), options = std::move(options)](auto done) {
        node.async_keep_alive(key, value, options, std::move(done));
      });
}

template <class Token>
auto async_next(Watch& watch, WaitOptions options, Token&& token) {
  return detail::initiate<Watch::Changes>(std::forward<Token>(token),
                                          [&watch, options = std::move(options)](auto done) {
                                            watch.async_next(options, std::move(done));
                                          });
}

template <class Token>
auto async_holders(Node& node, Key key, CallOptions options, Token&& token) {
  return detail::initiate<Result<std::vector<Holder>>>(
      std::forward<Token>(token),
      [&node, key, options](auto done) { node.async_holders(key, options, std::move(done)); });
}

template <class Token>
auto async_join(Node& node, CallOptions options, Token&& token) {
  return detail::initiate<Result<>>(std::forward<Token>(token), [&node, options](auto done) {
    node.async_join(options, std::move(done));
  });
}

}  // namespace hivekad
