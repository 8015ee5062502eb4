#include <algorithm>
#include <random>
#include <set>
#include <vector>

#include <gtest/gtest.h>

#include "routing/lookup.hpp"
#include "routing/table.hpp"
#include "sim/simulator.hpp"

namespace hivekad::dht {
namespace {

using sim::peer_numbered;
using Table = RoutingTable<Id>;

struct WidePoint {
  std::array<std::uint8_t, 32> octets{};
  friend bool operator==(const WidePoint&, const WidePoint&) = default;
};

/// Its distance from the zero id is its number.
Contact numbered(std::uint8_t number) {
  Contact contact{{}, peer_numbered(number)};
  contact.id.octets[0] = number;
  return contact;
}

template <class Point>
void check_nearest_against_sorting() {
  std::mt19937 random(1);
  const auto random_point = [&] {
    Point point;
    std::ranges::generate(point.octets, [&] { return static_cast<std::uint8_t>(random()); });
    return point;
  };
  RoutingTable<Point> table(random_point());
  for (int i = 0; i < 2000; ++i) table.insert({random_point(), peer_numbered(i)});
  std::vector<BasicContact<Point>> all;
  table.for_each_member([&](const auto& row) { all.push_back(row.contact); });
  ASSERT_EQ(all.size(), table.size());

  for (std::size_t bits = 0; bits < 60; ++bits) {
    const Point target = splice(table.self(), bits % 15, random_point());
    std::ranges::sort(all, {}, [&](const auto& contact) {
      Point gap = contact.id;
      for (std::size_t i = 0; i < gap.octets.size(); ++i) gap.octets[i] ^= target.octets[i];
      return gap.octets;
    });
    EXPECT_EQ(table.count_nearer(target), std::ranges::count_if(all, [&](const auto& contact) {
                return distance(target, contact.id) < distance(target, table.self());
              }));
    const auto count = static_cast<long>(1 + bits);
    EXPECT_TRUE(table.nearest(target, count) == std::vector(all.begin(), all.begin() + count));
  }
}

TEST(RoutingTable, NearestAgreesWithSortingForBothWidths) {
  check_nearest_against_sorting<Id>();
  check_nearest_against_sorting<WidePoint>();
}

TEST(RoutingTable, AFullBucketKeepsItsMembersAndPromotesTheNewestReplacement) {
  Table table(Id{});
  for (std::uint8_t i = 128; i < 148; ++i)
    EXPECT_EQ(table.insert(numbered(i)), Table::Place::member);
  for (std::uint8_t i = 148; i < 200; ++i) {
    EXPECT_EQ(table.insert(numbered(i)), Table::Place::replacement);
  }
  EXPECT_EQ(table.size(), 20);
  EXPECT_EQ(table.depth(), 1);
  EXPECT_EQ(table.find(peer_numbered(148)), nullptr) << "the replacement list is bounded";

  EXPECT_FALSE(table.erase(peer_numbered(199)));
  EXPECT_TRUE(table.erase(peer_numbered(130)) == numbered(198));
  EXPECT_EQ(table.place_of(peer_numbered(198)), Table::Place::member);
  EXPECT_EQ(table.size(), 20);
}

TEST(RoutingTable, RefusesOurOwnIdAndOneThatIsTaken) {
  Table table(Id{});
  EXPECT_EQ(table.insert(numbered(0)), Table::Place::nowhere);
  table.insert(numbered(7));
  EXPECT_EQ(table.insert({numbered(7).id, peer_numbered(8)}), Table::Place::nowhere);
  EXPECT_TRUE(table.nearest(Id{}, 5, peer_numbered(7)).empty());
}

class LookupTest : public testing::Test {
 protected:
  using Progress = Lookup<Id>::Progress;

  void offer(const std::vector<int>& numbers) {
    for (const int number : numbers) lookup.offer(numbered(number));
  }
  std::vector<int> ask(std::size_t parallelism = 3) {
    std::vector<int> numbers;
    while (const auto next = lookup.next(parallelism)) numbers.push_back(next->id.octets[0]);
    return numbers;
  }
  void answer(const std::vector<int>& numbers) {
    for (const int number : numbers) lookup.answered(numbered(number));
  }

  Lookup<Id> lookup{Id{}, 3};
};

TEST_F(LookupTest, AsksTheNearestFewAndEndsWhenTheyHaveAnswered) {
  offer({50, 40, 30, 20, 40});
  EXPECT_EQ(ask(2), (std::vector{20, 30}));
  answer({20});
  offer({10});
  EXPECT_EQ(ask(2), std::vector{10});
  answer({10});
  EXPECT_EQ(lookup.progress(), Progress::working);
  answer({30});
  EXPECT_EQ(lookup.progress(), Progress::done);
  EXPECT_TRUE(ask().empty());
}

TEST_F(LookupTest, MovesPastASlowPeerAndAFailedOne) {
  offer({1, 2, 3, 4, 5});
  ask();
  lookup.slow(peer_numbered(1));
  lookup.failed(peer_numbered(2));
  EXPECT_EQ(ask(), (std::vector{4, 5}));
  answer({3, 4, 5});
  EXPECT_EQ(lookup.progress(), Progress::done);
}

TEST_F(LookupTest, WaitsWhileMostOfTheNearestAreSlow) {
  offer({1, 2, 3, 4, 5});
  ask();
  lookup.slow(peer_numbered(1));
  lookup.slow(peer_numbered(2));
  answer(ask());
  answer({3});
  EXPECT_EQ(lookup.progress(), Progress::working);
  answer({2});
  EXPECT_EQ(lookup.progress(), Progress::done);
}

TEST_F(LookupTest, SaysWhenNobodyIsLeftToReplaceASlowPeer) {
  offer({1, 2});
  ask();
  answer({1});
  lookup.slow(peer_numbered(2));
  EXPECT_EQ(lookup.progress(), Progress::short_handed);
}

TEST_F(LookupTest, APeerHasOnePlaceAndItsOwnWordOnItsIdCounts) {
  offer({10, 20, 30, 40});
  for (const int false_id : {1, 2, 3}) lookup.offer({numbered(false_id).id, peer_numbered(40)});
  EXPECT_EQ(ask(), (std::vector{1, 10, 20}));
  answer({40, 10, 20});
  EXPECT_EQ(ask(), std::vector{30});
}

}  // namespace
}  // namespace hivekad::dht
