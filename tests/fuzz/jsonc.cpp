// A launch.json, and our entries merged into it.
#include "tests/fuzz/fuzz.hpp"
#include "vscode/config/merge.hpp"

void pycudadbg::fuzz::try_input(std::string_view input) {
    using vscode::Json;
    static const vscode::List list{"configurations", "name", "0.2.0"};
    static const Json before = Json::parse(R"([{"name": "a", "args": [1], "env": {"A": "1"}}, {"name": "gone"}])");
    static const Json now = Json::parse(R"([{"name": "a", "args": [2, 3], "cwd": "."}, {"name": "b"}])");
    const auto is_outdated = [](const Json& value) { return value == "old"; };

    vscode::Document document{std::string(input), "launch.json"};
    const Json original = document.value({});
    vscode::merge(document, list, before, now, is_outdated);
    try {
        vscode::Document again(document.text(), "launch.json");
        const Json merged = again.value({});
        for (const auto& member : original.items())
            require(member.key() == list.key || merged.at(member.key()) == member.value(), "the rest is kept");
        vscode::merge(again, list, now, now, is_outdated);
        require(again.text() == document.text(), "a second merge changes nothing");
    } catch (const core::Error& failure) {
        require(false, failure.what());
    }
}
