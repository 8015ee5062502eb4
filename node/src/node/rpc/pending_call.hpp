#pragma once

#include <memory>
#include <string>
#include <utility>

#include <hivekad/endpoint.hpp>

#include "net/rpc/memory_budget.hpp"
#include "net/rpc/router.hpp"
#include "node/api/node_impl.hpp"

namespace hivekad::node {

/// A handler's error, as its caller can be told it.
Error for_caller(Error error);

/// An incoming call that a user's handler has yet to answer. Any thread may answer or drop it.
class PendingCall : public std::enable_shared_from_this<PendingCall> {
 public:
  PendingCall(std::shared_ptr<NodeImpl> node, net::IncomingCall call)
      : caller{call.caller, call.stop.get_token()},
        request(std::move(call.request)),
        node_(std::move(node)),
        call_(std::move(call)) {}
  PendingCall(const PendingCall&) = delete;
  PendingCall& operator=(const PendingCall&) = delete;
  ~PendingCall();

  /// On the loop. An abort of the list refuses the call, and asks its handler to stop.
  void belong_to(net::AbortList& owner);
  /// Only the first answer counts.
  void answer(Result<std::string> reply);

  const Caller caller;
  std::string request;
  /// Its place among the waiting calls, which answering gives up. On the loop only.
  net::Quota::Share place;
  /// For its decoded request.
  net::MemoryBudget::Share memory;

 private:
  const std::shared_ptr<NodeImpl> node_;
  net::IncomingCall call_;
  net::AbortList::Ticket ticket_;
};

}  // namespace hivekad::node
