#include "core/binary/gpu_instruction.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <regex>

#include "core/cuda/faulted_warp.hpp"
#include "core/util/bytes.hpp"
#include "core/util/text.hpp"

namespace pycudadbg {
namespace {

using core::GpuInstruction;
using OperandKind = GpuInstruction::Operand::Kind;

struct Listing {
    int architecture = 0;
    std::string name;
    std::vector<GpuInstruction> code{};
    std::vector<std::string> texts{};
};

std::vector<Listing> read_listings() {
    std::vector<Listing> listings;
    std::ifstream file(UNIT_DATA "/instructions.txt");
    for (std::string line; std::getline(file, line);) {
        const auto [first, rest] = core::split_word(line);
        if (!line.starts_with(' ')) {
            listings.push_back({*core::parse_number<int>(first), std::string(rest)});
            continue;
        }
        const std::array words = {*core::parse_number<std::uint64_t>(first.substr(16), 16),
                                  *core::parse_number<std::uint64_t>(first.substr(0, 16), 16)};
        listings.back().code.emplace_back(core::bytes_of(words), listings.back().architecture);
        listings.back().texts.emplace_back(rest);
    }
    return listings;
}

void for_each_instruction(const std::function<void(const GpuInstruction&, const std::string&, long, int)>& check) {
    for (const Listing& listing : read_listings()) {
        for (std::size_t at = 0; at < listing.code.size(); ++at) {
            SCOPED_TRACE(std::to_string(listing.architecture) + ' ' + listing.texts[at]);
            check(listing.code[at], listing.texts[at], static_cast<long>(at), listing.architecture);
        }
    }
}

TEST(GpuInstruction, AnAccessIsReadAsNvdisasmReadsIt) {
    const std::regex access(R"(^(?:@\S+ )?(?:(LDG|LD|LDGSTS)|(STG|ST)|(ATOMG?|REDG?))[. ])");
    const std::regex address(R"(.*\[R(\d+)(?:\.64)?(?:\+(-?0x\w+))?\])");
    int addresses = 0;
    for_each_instruction([&](const GpuInstruction& instruction, const std::string& text, long, int architecture) {
        std::smatch kind;
        ASSERT_EQ(instruction.access().has_value(), std::regex_search(text, kind, access));
        if (!instruction.access()) return;
        EXPECT_TRUE(kind[1 + static_cast<int>(*instruction.access())].matched);
        std::smatch operand;
        const bool is_plain = std::regex_search(text, operand, address) && !core::contains(text, "+UR");
        EXPECT_TRUE(instruction.address() || !is_plain || (architecture >= 100 && kind[3].matched));
        if (!instruction.address()) return;
        ASSERT_TRUE(is_plain);
        EXPECT_EQ(instruction.address()->low_register, std::stoul(operand[1]));
        EXPECT_EQ(instruction.address()->offset, operand[2].matched ? std::stol(operand[2], nullptr, 16) : 0);
        ++addresses;
    });
    EXPECT_GT(addresses, 60);
}

TEST(GpuInstruction, NoResultIsOverlooked) {
    const std::regex results(R"(^(?:@\S+ )?(\S+) (?:P(\w), )?(?:P(\w), )?(?:(U?)R(\d+)(?:, P(\d),)?)?)");
    for_each_instruction([&](const GpuInstruction& instruction, const std::string& text, long, int) {
        const auto effects = instruction.effects();
        std::smatch found;
        if (!effects || !std::regex_search(text, found, results)) return;
        for (const int group : {2, 3, 6}) {
            const auto predicate = core::parse_number<std::uint32_t>(found[group].str());
            EXPECT_TRUE(!predicate || effects->writes({OperandKind::predicate, *predicate}));
        }
        const std::string name = found[1];
        const unsigned count = core::contains(name, ".128") ? 4
                               : name.ends_with(".64") || core::contains(name, "E.64") || core::contains(name, "WIDE")
                                   ? 2
                                   : 1;
        for (unsigned part = 0; found[5].matched && !core::contains(name, "SETP") && part < count; ++part) {
            const auto kind = found[4].length() > 0 ? OperandKind::uniform : OperandKind::general;
            EXPECT_TRUE(effects->writes({kind, *core::parse_number<std::uint32_t>(found[5].str()) + part}));
        }
    });
}

TEST(GpuInstruction, ABranchLeadsWhereNvdisasmSays) {
    const std::regex branch(R"(\bBRA\S* .*?(0x\w+)$)");
    for_each_instruction([&](const GpuInstruction& instruction, const std::string& text, long at, int) {
        std::smatch target;
        ASSERT_EQ(instruction.branch_distance().has_value(), std::regex_search(text, target, branch));
        if (target.empty()) return;
        EXPECT_EQ(16 * (at + *instruction.branch_distance()), std::stol(target[1], nullptr, 16));
    });
}

// Runs it up to its second load, which faults and leaves zero.
core::FaultedWarp run_to_fault(const Listing& listing, std::string_view parameters, std::int64_t place) {
    core::FaultedWarp warp{listing.code,
                           0,
                           0,
                           {{{}, std::vector<std::uint32_t>(256), std::vector<std::uint32_t>(7)}},
                           std::vector<std::uint32_t>(64),
                           listing.architecture < 90 ? 0x160U : 0x210U};
    const auto file = [](core::FaultedWarp& in, OperandKind kind) -> std::vector<std::uint32_t>& {
        if (kind == OperandKind::uniform) return in.uniform_registers;
        return kind == OperandKind::general ? in.lanes[0].registers : in.lanes[0].predicates;
    };
    for (int loads = 0; loads < 2; warp.faulted_at = warp.stopped_at++) {
        const GpuInstruction& instruction = warp.code.at(warp.stopped_at);
        const auto effects = instruction.effects().value_or(GpuInstruction::Effects{});
        core::FaultedWarp before = warp;
        const auto read = [&](GpuInstruction::Operand operand) -> std::optional<std::uint32_t> {
            if (operand.kind == OperandKind::number) return operand.value;
            if (operand.kind != OperandKind::constant) return file(before, operand.kind).at(operand.value);
            const std::size_t offset = operand.value - warp.parameters_offset;
            return offset < parameters.size() ? core::first_of<std::uint32_t>(parameters.substr(offset)) : 0;
        };
        loads += instruction.access() ? 1 : 0;
        for (const OperandKind kind : {OperandKind::general, OperandKind::uniform, OperandKind::predicate}) {
            for (std::uint32_t number = 0; number < file(warp, kind).size(); ++number) {
                if (!effects.writes({kind, number})) continue;
                const bool is_high = number > effects.first_register;
                const auto loaded = static_cast<std::uint32_t>(loads == 1 ? place >> (is_high ? 32 : 0) : 0);
                file(warp, kind)[number] =
                    instruction.access() ? loaded : instruction.compute({kind, number}, read).value_or(0);
            }
        }
    }
    return warp;
}

TEST(FaultedWarp, AnAddressThatALoadHasOverwrittenIsRightOrIsNotGiven) {
    constexpr std::uint64_t values = 0x7f00'ffff'fff0;
    const std::array<std::uint64_t, 3> parameters = {values, 0, 0};
    int found = 0;
    for (const Listing& listing : read_listings()) {
        if (!listing.name.starts_with("by_") || listing.architecture >= 100) continue;
        for (const std::int64_t place : {0, 5, -9, 1 << 30, -(1 << 30)}) {
            SCOPED_TRACE(std::to_string(listing.architecture) + ' ' + listing.name + ' ' + std::to_string(place));
            const auto warp = run_to_fault(listing, core::bytes_of(parameters), place);
            for (const core::LaneAccess& access : core::accesses_of(warp, core::bytes_of(parameters))) {
                EXPECT_LE(values + 4 * (3 + place) - access.address.value, access.leeway);
                found += access.leeway == 0 ? 1 : 0;
            }
        }
    }
    EXPECT_EQ(found, 40);
}

// How a debug build ends `if (index < count) values[index] = value;`. Lane N has the address N.
core::FaultedWarp warp_after_guarded_store(std::uint32_t lanes, std::uint32_t lane_with_guard_set) {
    constexpr std::array<std::array<std::uint64_t, 2>, 6> words = {{
        {0x00000000000c0947, 0x003fde0003800000},  // @P0 BRA to the MEMBAR
        {0x0000000000007947, 0x003fde0003800000},  // BRA to the next
        {0x0000000602007985, 0x0033de000c101904},  // ST.E desc[UR4][R2.64], R6
        {0x0000000000007947, 0x003fde0003800000},  // BRA to the next
        {0x0000000000007992, 0x000fc00000005000},  // MEMBAR.SC.VC
        {0x00000000000079ab, 0x003fc00000000000},  // ERRBAR
    }};
    core::FaultedWarp warp{{}, 2, 5};
    for (const auto& instruction : words) warp.code.emplace_back(core::bytes_of(instruction), 90);
    for (std::uint32_t lane = 0; lane < lanes; ++lane)
        warp.lanes.push_back({{}, {0, 0, lane, 0}, {lane == lane_with_guard_set ? 1U : 0U}});
    return warp;
}

TEST(FaultedWarp, ALaneThatMayHaveBranchedRoundTheAccessIsNotSaidToHaveRun) {
    const auto accesses = core::accesses_of(warp_after_guarded_store(32, 9), "");
    ASSERT_EQ(accesses.size(), 32U);
    for (std::uint64_t lane = 0; lane < accesses.size(); ++lane)
        EXPECT_EQ(std::pair(accesses[lane].address.value, accesses[lane].surely_ran), std::pair(lane, lane != 9));
}

TEST(FaultedWarp, SuchALaneLeavesAllInDoubtIfTheCulpritMayBeElsewhere) {
    EXPECT_EQ(core::accesses_of(warp_after_guarded_store(20, 20), "").size(), 20U);
    EXPECT_TRUE(core::accesses_of(warp_after_guarded_store(20, 9), "").empty());

    core::FaultedWarp in_loop = warp_after_guarded_store(32, 9);
    const std::array<std::uint64_t, 2> branch_to_start = {0xfffffffc00e47947, 0x003fde000383ffff};
    ASSERT_EQ(in_loop.code.emplace_back(core::bytes_of(branch_to_start), 90).branch_distance(), -6);
    EXPECT_TRUE(core::accesses_of(in_loop, "").empty());
}

}  // namespace
}  // namespace pycudadbg
