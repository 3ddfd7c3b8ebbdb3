#include "sim/flows.h"

#include <simgrid/kernel/Timer.hpp>
#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u.hpp>
#include <simgrid/version.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace
{

namespace s4u = simgrid::s4u;
namespace routing = simgrid::kernel::routing;

/* Events closer than this are simultaneous. */
constexpr double instant = 1e-15;

/* SimGrid knows one route for a pair of hosts. So all flows join the same two, and this zone
 * answers with the links of whichever flow is starting. */
class Zone final : public routing::NetZoneImpl
{
public:
    Zone() : NetZoneImpl("flows") {}
    std::vector<simgrid::kernel::resource::StandardLinkImpl *> route;

private:
    void get_local_route(const routing::NetPoint *, const routing::NetPoint *, routing::Route *into,
                         double *) override
    {
        into->link_list_ = route;
    }
#if SIMGRID_VERSION < 33200
    void get_graph(const s_xbt_graph_t *, std::map<std::string, xbt_node_t, std::less<>> *,
                   std::map<std::string, xbt_edge_t, std::less<>> *) override
    {
    }
#endif
};

struct Reminder {
    tt_callback *callback;
    void *context;
    s4u::CommPtr flow; /* SimGrid still uses a flow while it announces its end */
};

struct Flows {
    s4u::Engine *engine;
    Zone *zone;
    s4u::Host *source, *sink;
    std::vector<s4u::Link *> links;
    std::map<double, std::vector<Reminder>> agenda; /* SimGrid's own timers fire in no set order */
    tt_error failure;
    bool stopped;
};

/* SimGrid has no other way out of a run. */
struct Stop {
};

Flows *flows;

template <typename Work> void guarded(Work work) noexcept
{
    try {
        if (flows->failure.status == TUTTI_OK)
            work();
    } catch (const Stop &) {
        return;
    } catch (const std::exception &exception) {
        tt_error_set(&flows->failure, TUTTI_ERR_SYSTEM, "SimGrid: %s", exception.what());
    }
}

tutti_status report(tt_error *error)
{
    if (flows->failure.status != TUTTI_OK)
        *error = flows->failure;
    return flows->failure.status;
}

void schedule(double date, Reminder reminder)
{
    auto slot = flows->agenda.lower_bound(date - instant);
    if (slot == flows->agenda.end() || slot->first > date + instant) {
        slot = flows->agenda.emplace_hint(slot, date, std::vector<Reminder>());
        simgrid::kernel::timer::Timer::set(date, [slot] {
            /* A callback may add to the list. */
            for (size_t i = 0; i < slot->second.size(); i++)
                slot->second[i].callback(slot->second[i].context);
            flows->agenda.erase(slot);
            if (flows->stopped)
                throw Stop();
        });
    }
    slot->second.push_back(std::move(reminder));
}

void end_flow(const s4u::Activity &flow)
{
    std::unique_ptr<Reminder> reminder(flow.get_data<Reminder>());
    schedule(s4u::Engine::get_clock(), std::move(*reminder));
}

/* The defaults model TCP over a wide-area network. */
void configure()
{
    s4u::Engine::set_config("network/model:CM02 network/crosstraffic:0 network/TCP-gamma:1e30 "
                            "debug/verbose-exit:0");
#if SIMGRID_VERSION < 33300
    s4u::Engine::set_config("surf/precision", instant);
    s4u::Engine::set_config("maxmin/precision", 1e-9);
    s4u::Activity::on_completion_cb(end_flow);
#else
    s4u::Engine::set_config("precision/timing", instant);
    s4u::Engine::set_config("precision/work-amount", 1e-9);
    s4u::Comm::on_completion_cb(end_flow);
#endif
}

void build_platform(const double *rates, size_t nlinks)
{
    flows->zone = new Zone; /* the engine owns it */
    s4u::NetZone *zone = flows->zone->get_iface();
#if SIMGRID_VERSION < 40000
    auto add_host = [zone](const char *name) { return zone->create_host(name, 1.0); };
    auto add_link = [zone](size_t i, double rate) {
        return zone->create_link(std::to_string(i), rate);
    };
#else
    flows->zone->set_parent(flows->engine->get_netzone_root()->get_impl());
    auto add_host = [zone](const char *name) { return zone->add_host(name, 1.0); };
    auto add_link = [zone](size_t i, double rate) {
        return zone->add_link(std::to_string(i), rate);
    };
#endif
    flows->source = add_host("source");
    flows->sink = add_host("sink");
    for (size_t i = 0; i < nlinks; i++)
        flows->links.push_back(rates[i] > 0 ? add_link(i, rates[i]) : nullptr);
    zone->seal();
}

} // namespace

tutti_status tt_flows_open(const double *rates, size_t nlinks, tt_error *error)
{
    if (flows)
        return tt_fail(error, TUTTI_ERR_USAGE, "this process has already run SimGrid");
    flows = new (std::nothrow) Flows{};
    if (!flows)
        return tt_fail_memory(error);
    guarded([&] {
        xbt_log_control_set("root.threshold:error");
        flows->engine = new s4u::Engine("tutti");
        configure();
        build_platform(rates, nlinks);
    });
    return report(error);
}

double tt_flows_now(void)
{
    return s4u::Engine::get_clock();
}

void tt_flows_after(double delay, tt_callback *callback, void *context)
{
    guarded([&] { schedule(tt_flows_now() + delay, {callback, context, nullptr}); });
}

void tt_flows_start(const uint32_t *links, size_t nlinks, size_t bytes, tt_callback *done,
                    void *context)
{
    if (bytes == 0 || nlinks == 0)
        return tt_flows_after(0, done, context);
    guarded([&] {
        flows->zone->route.clear();
        for (size_t i = 0; i < nlinks; i++)
            flows->zone->route.push_back(flows->links[links[i]]->get_impl());
        s4u::CommPtr flow = s4u::Comm::sendto_async(flows->source, flows->sink, bytes);
        flow->set_data(new Reminder{done, context, flow});
    });
}

void tt_flows_stop(void)
{
    flows->stopped = true;
}

tutti_status tt_flows_run(tt_error *error)
{
    guarded([] { flows->engine->run(); });
    return report(error);
}
