-- The registry's operations, which Redis runs atomically. ARGV[1] names one.
--
-- A worker announces a table, which is kept net of the claims that it has yet to see:
--
--   jobs, vcpus, memory, disk      what it has left to promise
--   free                           how many jobs of the default size that makes
--   largest_disk                   of one VM
--   default_memory, default_disk   of a VM that names none
--   vmms                           vmm:NAME, for each kind of backend and of snapshot that it has
--   stock                          has:TEMPLATE, which is 1, and ready:POOL, its slots of one size
--   used                           by tenant:NAME, the size of what it runs for that tenant
--
-- A size, like a quota, is {vms, vcpus, memory, disk}.
--
-- Redis Cluster and hosted services want every key declared, so there are always these five:
--
--   OFFERS     hash of each worker's table, with its instance and claims
--   STATUSES   hash of each worker's WorkerStatus
--   EXPIRIES   the workers, by when they expire
--   TOTALS     hash of sums over the fleet: {workers, jobs, free} as `any`, each vmm, each tenant.
--              Beside them waiting:PRIORITY:TENANT is {expiry, size}, of a job that has no place yet
--   INDEX      for each worker with memory left: `any`, its vmms, and what it has in stock

local OFFERS, STATUSES, EXPIRIES, TOTALS, INDEX = unpack(KEYS)
local VMS, VCPUS, MEMORY, DISK = 1, 2, 3, 4
local NONE = {0, 0, 0, 0}
local HIGHEST_PRIORITY = 3
local max = math.max

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function unpacked(packed, otherwise) return packed and cmsgpack.unpack(packed) or otherwise end

local function read(name) return unpacked(redis.call('HGET', OFFERS, name)) end

-- a + factor * b
local function sum(a, b, factor)
  return {a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3], a[4] + factor * b[4]}
end

local function same(a, b) return a[1] == b[1] and a[2] == b[2] and a[3] == b[3] and a[4] == b[4] end

-- Entries of equal score sort as text: by what is offered, and within that by free places.
local function rank(free) return '\0' .. string.format('%010d', free) end

-- What a worker adds to the index and to the totals.
local function summary(name, worker)
  local entries, totals = {}, {}
  if not worker then return entries, totals end
  local free = max(worker.free, 0)
  totals.any = {1, max(worker.jobs, 0), free, 0}
  for _, vmm in ipairs(worker.vmms) do totals[vmm] = {1, 0, 0, 0} end
  for tenant, size in pairs(worker.used) do totals[tenant] = size end
  if worker.memory <= 0 then return entries, totals end

  local suffix = rank(free) .. name
  entries['any' .. suffix] = true
  for _, vmm in ipairs(worker.vmms) do entries[vmm .. suffix] = true end
  for item, count in pairs(worker.stock) do entries[item .. suffix] = count > 0 or nil end
  return entries, totals
end

local function call_with(command, key, words)
  if #words > 0 then redis.call(command, key, unpack(words)) end
end

local function update_index(old, new)
  local gone, come = {}, {}
  for entry in pairs(old) do
    if not new[entry] then gone[#gone + 1] = entry end
  end
  for entry in pairs(new) do
    if not old[entry] then come[#come + 1], come[#come + 2] = '0', entry end
  end
  call_with('ZREM', INDEX, gone)
  call_with('ZADD', INDEX, come)
end

local function update_totals(old, new)
  local fields, gone, changed = {}, {}, {}
  for field, value in pairs(new) do
    if not same(value, old[field] or NONE) then fields[#fields + 1] = field end
  end
  for field in pairs(old) do
    if not new[field] then fields[#fields + 1] = field end
  end
  if #fields == 0 then return end
  for i, packed in ipairs(redis.call('HMGET', TOTALS, unpack(fields))) do
    local field = fields[i]
    local total = sum(sum(unpacked(packed, NONE), new[field] or NONE, 1), old[field] or NONE, -1)
    if same(total, NONE) then
      gone[#gone + 1] = field
    else
      changed[#changed + 1], changed[#changed + 2] = field, cmsgpack.pack(total)
    end
  end
  call_with('HDEL', TOTALS, gone)
  call_with('HSET', TOTALS, changed)
end

-- The rest is the summary of what it replaces.
local function write(name, worker, old_entries, old_totals)
  local entries, totals = summary(name, worker)
  update_index(old_entries, entries)
  update_totals(old_totals, totals)
  if worker then redis.call('HSET', OFFERS, name, cmsgpack.pack(worker)) end
end

local function forget(name)
  write(name, nil, summary(name, read(name)))
  redis.call('HDEL', OFFERS, name)
  redis.call('HDEL', STATUSES, name)
  redis.call('ZREM', EXPIRIES, name)
end

local function forget_the_expired()
  for _, name in ipairs(redis.call('ZRANGEBYSCORE', EXPIRIES, '-inf', now)) do
    forget(name)
  end
end

-- A claim is {expiry, tenant, size, jobs, memory with the VMM's, the slot that it takes or false}.
local function deduct(worker, claim)
  local _, tenant, size, jobs, memory, slot = unpack(claim)
  worker.free, worker.jobs = worker.free - size[VMS], worker.jobs - jobs
  worker.vcpus, worker.disk = worker.vcpus - size[VCPUS], worker.disk - size[DISK]
  worker.memory = worker.memory - memory
  worker.used[tenant] = sum(worker.used[tenant] or NONE, size, 1)
  if worker.stock[slot] then worker.stock[slot] = worker.stock[slot] - 1 end
end

local operations = {}

local function take_offer(name, instance, offer, seen, before)
  local worker = cmsgpack.unpack(offer)
  worker.instance, worker.claims = instance, before and before.instance == instance and before.claims or {}
  for _, id in ipairs(seen) do worker.claims[id] = nil end
  for id, claim in pairs(worker.claims) do
    if claim[1] > now then deduct(worker, claim) else worker.claims[id] = nil end
  end
  -- Most workers of a large fleet say the same every second, which then costs next to nothing.
  if #seen == 0 and not next(worker.claims) then worker.repeats = instance .. offer end
  write(name, worker, summary(name, before))
end

-- The rest is the claims that it has seen.
function operations.announce(name, instance, status, lifetime, offer, ...)
  local before = read(name)
  if not before or before.repeats ~= instance .. offer then take_offer(name, instance, offer, {...}, before) end
  redis.call('HSET', STATUSES, name, status)
  redis.call('ZADD', EXPIRIES, now + lifetime, name)
end

function operations.withdraw(name, instance)
  local worker = read(name)
  if worker and worker.instance == instance then forget(name) end
end

local function freest(item, fits)
  local first, beyond = '[' .. item .. '\0', '(' .. item .. '\1'
  while true do
    local found = redis.call('ZREVRANGEBYLEX', INDEX, beyond, first, 'LIMIT', '0', '1')[1]
    if not found then return nil end
    local name = found:sub(#item + #rank(0) + 1)
    local worker = read(name)
    if fits(worker) then return name, worker end
    beyond = '(' .. found
  end
end

local function named(name, fits)
  local worker = read(name)
  if worker and fits(worker) then return name, worker end
end

local function restores(worker, vmm)
  for _, each in ipairs(worker.vmms) do
    if each == vmm then return true end
  end
end

local function size_on(worker, asked)
  if asked[VMS] == 0 then return asked end
  return {1, max(asked[VCPUS], 1), asked[MEMORY] > 0 and asked[MEMORY] or worker.default_memory,
          asked[DISK] > 0 and asked[DISK] or worker.default_disk}
end

-- Why the tenant cannot have so much more, if it cannot. A limit of 0 is none.
local function quota_obstacle(quota, used, size)
  local obstacle
  for part, limit in ipairs(quota) do
    if limit > 0 and size[part] > limit then return 'larger than quota' end
    if limit > 0 and size[part] > 0 and used[part] + size[part] > limit then obstacle = 'quota used up' end
  end
  return obstacle
end

local function waiting_field(priority, tenant) return 'waiting:' .. priority .. ':' .. tenant end

function operations.waiting(tenant, numbers)
  local lifetime, priority, size = unpack(cmsgpack.unpack(numbers))
  if lifetime == 0 then return redis.call('HDEL', TOTALS, waiting_field(priority, tenant)) end
  return redis.call('HSET', TOTALS, waiting_field(priority, tenant), cmsgpack.pack({now + lifetime, size}))
end

local function is_outranked(tenant, priority, asked)
  for higher = priority + 1, HIGHEST_PRIORITY do
    local expiry, size = unpack(unpacked(redis.call('HGET', TOTALS, waiting_field(higher, tenant)), {0}))
    if expiry > now and size[VCPUS] <= asked[VCPUS] and size[MEMORY] <= asked[MEMORY] and size[DISK] <= asked[DISK] then
      return true
    end
  end
end

-- Why the fleet's totals rule a request out, if they do. That costs no look at any worker.
local function obstacle_in_totals(request, places, free, used)
  local asked, spare = request.asked, request.spare
  if request.jobs > 0 and places <= spare then return 'no job place' end
  if request.outranked then return 'outranked' end
  local obstacle = quota_obstacle(request.quota, used, asked)
  if obstacle then return obstacle end
  local is_usual = asked[MEMORY] == 0 and asked[DISK] == 0
  if request.jobs > 0 and request.on == '' and free <= spare and (spare > 0 or is_usual) then return 'no room' end
end

-- Returns its name and table, and the kind of slot that it has ready, if any.
local function choose_worker(request, fits)
  if request.on ~= '' then return named(request.on, fits) end
  local name, worker
  if request.pool ~= '' then
    name, worker = freest('ready:' .. request.pool, fits)
    if name then return name, worker, 'ready:' .. request.pool end
  else
    name, worker = named(request.near, fits)
  end
  if not name then name, worker = freest('has:' .. request.template, fits) end
  if not name then name, worker = freest(request.required, fits) end
  return name, worker
end

-- Claims one place or more on the best worker, and adds them to `granted`. Or returns why not.
local function claim_on_one(request, granted)
  local asked, jobs = request.asked, request.jobs
  local totals = redis.call('HMGET', TOTALS, 'any', request.required, request.tenant)
  local workers, places, free = unpack(unpacked(totals[1], NONE))
  local used = unpacked(totals[3], NONE)
  if workers > 0 and not totals[2] then return 'incompatible' end
  local obstacle = obstacle_in_totals(request, places, free, used)
  if obstacle then return obstacle end

  local function fits(worker)
    local size = size_on(worker, asked)
    return jobs <= max(worker.jobs, 0) and size[VCPUS] <= max(worker.vcpus, 0)
      and size[MEMORY] + request.overhead <= max(worker.memory, 0) and size[DISK] <= max(worker.disk, 0)
      and asked[DISK] <= worker.largest_disk
      and (request.required == 'any' or restores(worker, request.required))
  end
  local name, worker, slot = choose_worker(request, fits)
  if not name then return 'no room' end
  local size = size_on(worker, asked)
  obstacle = quota_obstacle(request.quota, used, size)
  if obstacle then return obstacle end

  -- An eighth of its free places is half of its cores, so a burst is still spread over the fleet.
  local last = math.min(request.count, #granted + worker.free / 8)
  local entries_before, totals_before = summary(name, worker)
  local claim = {now + request.lifetime, request.tenant, size, jobs, size[MEMORY] + request.overhead, slot or false}
  repeat
    local id = request.id .. #granted
    worker.claims[id], granted[#granted + 1] = claim, {name, worker.instance, id}
    deduct(worker, claim)
    places, free, used = places - jobs, free - size[VMS], sum(used, size, 1)
  until #granted + 1 > last or not fits(worker) or (slot and worker.stock[slot] <= 0)
    or obstacle_in_totals(request, places, free, used) or quota_obstacle(request.quota, used, size)
  worker.repeats = nil
  write(name, worker, entries_before, totals_before)
end

-- Returns {name, instance, id} for each claim, and then the reason why there are no more, if fewer
-- were granted than asked for.
function operations.claim(id, tenant, template, pool, vmm, near, on, numbers)
  forget_the_expired()
  local count, lifetime, jobs, priority, spare, overhead, asked, quota = unpack(cmsgpack.unpack(numbers))
  local request = {
    id = id, tenant = 'tenant:' .. tenant, template = template, pool = pool, near = near, on = on,
    required = vmm == '' and 'any' or 'vmm:' .. vmm, count = count, lifetime = lifetime, jobs = jobs,
    spare = spare, overhead = overhead, asked = asked, quota = quota,
    outranked = jobs > 0 and is_outranked(tenant, priority, asked),
  }
  local granted, obstacle = {}, nil
  while #granted < count and not obstacle do obstacle = claim_on_one(request, granted) end
  granted[#granted + 1] = obstacle
  return granted
end

function operations.usage(tenant)
  forget_the_expired()
  return unpacked(redis.call('HGET', TOTALS, 'tenant:' .. tenant), NONE)
end

function operations.statuses()
  forget_the_expired()
  return redis.call('HVALS', STATUSES)
end

return operations[ARGV[1]](unpack(ARGV, 2))
