-- The registry's operations, which Redis runs atomically. ARGV[1] names one.
--
-- What a worker announces is a table of figures, and a claim is a table of changes to them:
--
--   jobs, vcpus, memory, disk      what it has left to promise
--   free                           how many jobs of the default size that makes
--   largest_disk                   of one VM
--   default_memory, default_disk   of a VM that names none
--   any, vmm:FINGERPRINT           1: it is a worker; it can restore such snapshots
--   has:TEMPLATE, ready:POOL       1 if it has the template; its slots of one size
--   used:PART:TENANT               the vms, vcpus, memory and disk that it runs for the tenant
--
-- Redis Cluster and hosted services want every key declared, so there are always these five:
--
--   OFFERS     hash of each worker's instance, claims, and figures net of those
--   STATUSES   hash of each worker's WorkerStatus
--   EXPIRIES   the workers, by when they expire
--   TOTALS     hash of figures, summed over the fleet
--   INDEX      an entry for each figure of each worker that has some of it, and memory left
local OFFERS, STATUSES, EXPIRIES, TOTALS, INDEX = unpack(KEYS)
local INDEXED = {any = true, vmm = true, has = true, ready = true}
local SUMMED = {any = true, vmm = true, free = true, jobs = true, used = true}
local PARTS = {'vms', 'vcpus', 'memory', 'disk'}

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function read(name)
  local packed = redis.call('HGET', OFFERS, name)
  return packed and cmsgpack.unpack(packed) or {figures = {}, claims = {}}
end

local function amount(figures, key) return math.max(figures[key] or 0, 0) end

local function add(figures, changes)
  for key, change in pairs(changes) do figures[key] = (figures[key] or 0) + change end
  return figures
end

-- Entries of equal score sort as text: by figure, and within one by free places.
local function entry(figure, free, name)
  return figure .. '\0' .. string.format('%010d', free) .. name
end

local function rank(figures) return amount(figures, 'memory') > 0 and amount(figures, 'free') end

local function reindex(name, old, new)
  local old_rank, new_rank = rank(old), rank(new)
  local function update(key)
    local kind, before, after = key:match('^%a+'), amount(old, key), amount(new, key)
    if SUMMED[kind] and after ~= before
        and redis.call('HINCRBY', TOTALS, key, after - before) == 0 then
      redis.call('HDEL', TOTALS, key)
    end
    if not INDEXED[kind] then return end
    local was, is = before > 0 and old_rank, after > 0 and new_rank
    if is == was then return end
    if was then redis.call('ZREM', INDEX, entry(key, was, name)) end
    if is then redis.call('ZADD', INDEX, 0, entry(key, is, name)) end
  end
  for key in pairs(new) do update(key) end
  for key in pairs(old) do
    if not new[key] then update(key) end
  end
end

local function write(name, worker, figures)
  reindex(name, worker.figures, figures)
  worker.figures = figures
  redis.call('HSET', OFFERS, name, cmsgpack.pack(worker))
end

local function forget(name)
  reindex(name, read(name).figures, {})
  redis.call('HDEL', OFFERS, name)
  redis.call('HDEL', STATUSES, name)
  redis.call('ZREM', EXPIRIES, name)
end

local function forget_the_expired()
  for _, name in ipairs(redis.call('ZRANGEBYSCORE', EXPIRIES, '-inf', now)) do
    forget(name)
  end
end

local function freest(figure, fits)
  local first, beyond = '[' .. figure .. '\0', '(' .. figure .. '\1'
  while true do
    local found = redis.call('ZREVRANGEBYLEX', INDEX, beyond, first, 'LIMIT', 0, 1)[1]
    if not found then return nil end
    local name = found:sub(#entry(figure, 0, '') + 1)
    local worker = read(name)
    if fits(worker.figures) then return name, worker end
    beyond = '(' .. found
  end
end

local function totals(...)
  local values = redis.call('HMGET', TOTALS, ...)
  for i = 1, #values do values[i] = tonumber(values[i]) or 0 end
  return values
end

local function used(part, tenant) return 'used:' .. part .. ':' .. tenant end

-- In the order of PARTS, as are sizes and quotas.
local function usage(tenant)
  return totals(used('vms', tenant), used('vcpus', tenant), used('memory', tenant), used('disk', tenant))
end

-- Why the tenant cannot have so much more, if it cannot. A limit of 0 is none.
local function quota_obstacle(tenant, quota, size)
  if math.max(unpack(quota)) == 0 then return nil end
  local obstacle
  for i, present in ipairs(usage(tenant)) do
    if quota[i] > 0 and size[i] > quota[i] then return 'larger than quota' end
    if quota[i] > 0 and size[i] > 0 and present + size[i] > quota[i] then obstacle = 'quota used up' end
  end
  return obstacle
end

local function size_on(figures, size)
  if size[1] == 0 then return size end
  local function own_or(own, default) return own > 0 and own or amount(figures, default) end
  return {1, math.max(size[2], 1), own_or(size[3], 'default_memory'), own_or(size[4], 'default_disk')}
end

-- The worker's name and entry, and whether it has a slot for the request.
local function choose(request, fits)
  local function named(name)
    local worker = read(name)
    if fits(worker.figures) then return name, worker end
  end
  if request.on ~= '' then return named(request.on) end
  local name, worker
  if request.vmm == '' then
    name, worker = freest('ready:' .. request.pool, fits)
    if name then return name, worker, true end
  else
    name, worker = named(request.near)
  end
  if not name then name, worker = freest('has:' .. request.template, fits) end
  if not name then name, worker = freest(request.required, fits) end
  return name, worker
end

local operations = {}

-- The rest is the claims that it has seen, and then its figures as keys and values.
function operations.announce(name, instance, status, lifetime, seen, ...)
  local worker, rest, figures = read(name), {...}, {}
  if worker.instance ~= instance then worker.instance, worker.claims = instance, {} end
  for i = 1, tonumber(seen) do worker.claims[rest[i]] = nil end
  for i = seen + 1, #rest, 2 do figures[rest[i]] = tonumber(rest[i + 1]) end
  for id, claim in pairs(worker.claims) do
    if claim.expires > now then add(figures, claim.changes) else worker.claims[id] = nil end
  end
  write(name, worker, figures)
  redis.call('HSET', STATUSES, name, status)
  redis.call('ZADD', EXPIRIES, now + lifetime, name)
end

function operations.withdraw(name, instance)
  if read(name).instance == instance then forget(name) end
end

-- Returns {name, instance}, or the reason why not.
function operations.claim(id, tenant, template, pool, vmm, near, on, ...)
  forget_the_expired()
  local numbers = {...}
  for i = 1, #numbers do numbers[i] = tonumber(numbers[i]) end
  local lifetime, jobs, spare, overhead = unpack(numbers, 1, 4)
  local vms = on == '' and 1 or 0
  local asked, quota = {vms, unpack(numbers, 5, 7)}, {unpack(numbers, 8, 11)}
  local required = vmm == '' and 'any' or 'vmm:' .. vmm

  -- What the totals settle costs no look at any worker.
  local workers, compatible, places, free = unpack(totals('any', required, 'jobs', 'free'))
  if workers > 0 and compatible == 0 then return 'incompatible' end
  if jobs > 0 and places <= spare then return 'no job place' end
  local obstacle = quota_obstacle(tenant, quota, asked)
  if obstacle then return obstacle end
  local is_usual = asked[3] == 0 and asked[4] == 0
  if jobs > 0 and vms > 0 and free <= spare and (spare > 0 or is_usual) then return 'no room' end

  local function charge(figures)
    local size = size_on(figures, asked)
    return {jobs = jobs, vcpus = size[2], memory = size[3] + vms * overhead, disk = size[4]}
  end
  local function fits(figures)
    for key, needed in pairs(charge(figures)) do
      if amount(figures, key) < needed then return false end
    end
    return figures[required] and asked[4] <= amount(figures, 'largest_disk')
  end
  local name, worker, warm = choose(
    {template = template, pool = pool, vmm = vmm, near = near, on = on, required = required}, fits)
  if not name then return 'no room' end
  local size = size_on(worker.figures, asked)
  obstacle = quota_obstacle(tenant, quota, size)
  if obstacle then return obstacle end

  local changes = {free = -vms, ['ready:' .. pool] = warm and -1 or nil}
  for key, needed in pairs(charge(worker.figures)) do changes[key] = -needed end
  for i, part in ipairs(PARTS) do changes[used(part, tenant)] = size[i] end
  worker.claims[id] = {expires = now + lifetime, changes = changes}
  write(name, worker, add(add({}, worker.figures), changes))
  return {name, worker.instance}
end

function operations.usage(tenant)
  forget_the_expired()
  return usage(tenant)
end

function operations.statuses()
  forget_the_expired()
  return redis.call('HVALS', STATUSES)
end

return operations[ARGV[1]](unpack(ARGV, 2))
