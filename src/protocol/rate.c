#include "hermes/protocol/rate.h"

bool rate_allows(struct rate_meter *meter, uint32_t per_second, millis now)
{
    if (per_second == 0)
        return true;
    uint64_t earned = (uint64_t)earliest(latest(now - meter->counted_at, 0), 1000) * per_second;
    meter->counted_at = latest(meter->counted_at, now);
    meter->spent = meter->spent > earned ? meter->spent - earned : 0;
    if (meter->spent + 1000 > (uint64_t)per_second * 1000)
        return false;
    meter->spent += 1000;
    return true;
}
