#include <algorithm>
#include <span>
#include <vector>

#include <hivekad/text.hpp>

#include "dht/wire/native.hpp"
#include "dht/wire/native_header.hpp"

namespace hivekad::dht::native {
namespace {

/// A page of the smallest records has about 22,000, and a batch names at most 20,480 contacts.
constexpr std::size_t kMaxItems = 1 << 16;
constexpr std::size_t kMaxReasonBytes = 300;

/// Writes each contact of a reply once, so that the answers can name them by index.
class ContactList {
 public:
  explicit ContactList(const auto& answers) {
    contacts_.reserve(kBucketSize);
    for (const auto& answer : answers) {
      for (const Contact& contact : answer.nearest) {
        if (index_of(contact) == contacts_.size()) contacts_.push_back(&contact);
      }
    }
  }

  void write(Writer& writer, const Addresses& addresses) const {
    writer.array(contacts_.size());
    for (const Contact* contact : contacts_) {
      writer.array(3);
      writer.bytes(contact->id.bytes());
      writer.bytes(contact->peer.bytes());
      writer.bytes(addresses.of(contact->peer));
    }
  }

  void write_indexes(Writer& writer, std::span<const Contact> nearest) const {
    writer.array(nearest.size());
    for (const Contact& contact : nearest) writer.number(index_of(contact));
  }

 private:
  /// The list is no longer than a routing table, and mostly about ten, so a scan beats a sort.
  std::size_t index_of(const Contact& contact) const {
    return std::ranges::find(contacts_, contact.id, &Contact::id) - contacts_.begin();
  }

  std::vector<const Contact*> contacts_;
};

std::size_t fields_of(const FindReply::Answer& answer) {
  return answer.withheld_bytes > 0 ? 6 : answer.refusal.empty() ? 4 : 5;
}

void write_answer(Writer& writer, const FindReply::Answer& answer) {
  writer.array(answer.page.records.size());
  for (const Record& record : answer.page.records) writer.record(record);
  writer.flag(answer.page.more);
  writer.number(answer.digest);
  if (fields_of(answer) >= 5) writer.text(printable(answer.refusal, kMaxReasonBytes));
  if (fields_of(answer) >= 6) writer.number(answer.withheld_bytes);
}

std::size_t fields_of(const PutReply::Answer& /*answer*/) {
  return 4;
}

void write_answer(Writer& writer, const PutReply::Answer& answer) {
  writer.number(static_cast<unsigned>(answer.receipt.verdict));
  writer.text(printable(answer.receipt.detail, kMaxReasonBytes));
  writer.flag(answer.receipt.is_final);
}

template <class Answer>
void write_answers(Writer& writer, const std::vector<Answer>& answers, const Addresses& addresses) {
  const ContactList contacts(answers);
  contacts.write(writer, addresses);
  writer.array(answers.size());
  for (const Answer& answer : answers) {
    writer.array(fields_of(answer));
    contacts.write_indexes(writer, answer.nearest);
    write_answer(writer, answer);
  }
}

std::vector<Contact> read_contacts(Fields list, Addresses& addresses) {
  std::vector<Contact> contacts;
  contacts.reserve(list.size());
  while (!list.empty()) {
    Fields fields = list.array();
    const Id id = fields.id();
    const PeerId peer = fields.peer();
    addresses.learn(peer, fields.bytes());
    contacts.push_back({id, peer});
  }
  return contacts;
}

void read_answer(Fields& fields, FindReply::Answer& answer) {
  for (Fields records = fields.array(); !records.empty();) {
    answer.page.records.push_back(records.record());
  }
  answer.page.more = fields.flag();
  answer.digest = fields.number();
  if (!fields.empty()) answer.refusal = printable(fields.text(), kMaxReasonBytes);
  if (!fields.empty()) answer.withheld_bytes = fields.number();
}

void read_answer(Fields& fields, PutReply::Answer& answer) {
  // A verdict from a later release is some kind of refusal, and its text says which.
  const auto last = static_cast<std::uint64_t>(Verdict::unexplained);
  answer.receipt.verdict = static_cast<Verdict>(std::min(fields.number(), last));
  answer.receipt.detail = printable(fields.text(), kMaxReasonBytes);
  answer.receipt.is_final = !fields.empty() && fields.flag();
}

template <class Body>
Body read_answers(Fields& fields, Addresses& addresses) {
  const std::vector<Contact> contacts =
      read_contacts(fields.array(kMaxBatch * kBucketSize), addresses);
  Fields list = fields.array(kMaxBatch);
  Body body;
  body.answers.resize(list.size());
  for (auto& answer : body.answers) {
    Fields parts = list.array();
    Fields indexes = parts.array(kBucketSize);
    answer.nearest.reserve(indexes.size());
    while (!indexes.empty()) {
      const std::uint64_t index = indexes.number();
      if (index >= contacts.size()) throw Malformed("an answer names a contact that is not listed");
      answer.nearest.push_back(contacts[index]);
    }
    read_answer(parts, answer);
  }
  if constexpr (std::is_same_v<Body, FindReply>)
    body.is_watching = !fields.empty() && fields.flag();
  return body;
}

Notification read_notification(WatchId watch, Fields& fields) {
  Notification notification{watch};
  Fields records = fields.array();
  notification.records.reserve(records.size());
  while (!records.empty()) notification.records.push_back(records.record());
  notification.is_overflow = fields.flag();
  return notification;
}

}  // namespace

void encode_reply(std::string& out, RequestId id, const Reply& reply, const Addresses& addresses) {
  write_message(out, {reply.body.index(), id, reply.sender}, [&](Writer& writer) {
    if (const auto* found = std::get_if<FindReply>(&reply.body)) {
      writer.array(found->is_watching ? 3 : 2);
      write_answers(writer, found->answers, addresses);
      if (found->is_watching) writer.flag(true);
    } else if (const auto* put = std::get_if<PutReply>(&reply.body)) {
      writer.array(2);
      write_answers(writer, put->answers, addresses);
    } else {
      writer.array(2);
      writer.time(std::get<Pong>(reply.body).clock);
      writer.number(std::get<Pong>(reply.body).fill);
    }
  });
}

void encode_refusal(std::string& out, RequestId id, std::string_view reason) {
  write_message(out, {kRefusal, id}, [&](Writer& writer) {
    writer.array(1);
    writer.text(reason);
  });
}

void encode_busy(std::string& out) {
  write_message(out, {kBusy}, [](Writer& writer) { writer.array(0); });
}

void encode_notification(std::string& out, const Notification& notification) {
  write_message(out, {kNotification, notification.watch}, [&](Writer& writer) {
    writer.array(2);
    writer.array(notification.records.size());
    for (const Record& record : notification.records) writer.record(record);
    writer.flag(notification.is_overflow);
  });
}

Result<FromHolder> decode_reply(std::string_view message, Addresses& addresses) {
  return decode("reply", [&](msgpack::zone& zone) -> FromHolder {
    auto [header, body] = read_message(Fields::parse(message, zone, kMaxItems));
    const auto& [method, id, sender] = header;
    switch (method) {
      case kPing:
        return IncomingReply{id,
                             Reply{sender, Pong{body.time(), body.empty() ? 0 : body.number()}}};
      case kFind:
        return IncomingReply{id, Reply{sender, read_answers<FindReply>(body, addresses)}};
      case kStore:
        return IncomingReply{id, Reply{sender, read_answers<PutReply>(body, addresses)}};
      case kRefusal:
        return IncomingReply{id,
                             Error{ErrorCode::refused, printable(body.text(), kMaxReasonBytes)}};
      case kNotification:
        return read_notification(id, body);
      default:
        return std::monostate();
    }
  });
}

}  // namespace hivekad::dht::native
