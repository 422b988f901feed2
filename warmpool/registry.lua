-- The registry's operations, which Redis runs atomically. ARGV[1] names one.
--
-- What a worker announces is a table of figures, and a claim is a table of changes to them:
--
--   free, memory, default   places; the largest VM that fits; the size of one that names none
--   any, vmm:FINGERPRINT    1: it is a worker; it can restore such snapshots
--   has:T, ready:T          1 if it has the template; its slots
--   vms:TENANT, mib:TENANT  what it runs for the tenant
--
-- Redis Cluster and hosted services want every key declared, so there are always these five:
--
--   OFFERS     hash of each worker's instance, claims, and figures net of those
--   STATUSES   hash of each worker's WorkerStatus
--   EXPIRIES   the workers, by when they expire
--   TOTALS     hash of figures, summed over the fleet
--   INDEX      an entry for each figure of each worker that has some of it and a free place
local OFFERS, STATUSES, EXPIRIES, TOTALS, INDEX = unpack(KEYS)
local INDEXED = {any = true, vmm = true, has = true, ready = true}
local SUMMED = {any = true, vmm = true, free = true, vms = true, mib = true}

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

local function reindex(name, old, new)
  local function update(key)
    local kind, before, after = key:match('^%a+'), amount(old, key), amount(new, key)
    if SUMMED[kind] and after ~= before
        and redis.call('HINCRBY', TOTALS, key, after - before) == 0 then
      redis.call('HDEL', TOTALS, key)
    end
    if not INDEXED[kind] then return end
    local was = before > 0 and amount(old, 'free') or 0
    local is = after > 0 and amount(new, 'free') or 0
    if is == was then return end
    if was > 0 then redis.call('ZREM', INDEX, entry(key, was, name)) end
    if is > 0 then redis.call('ZADD', INDEX, 0, entry(key, is, name)) end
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
function operations.claim(id, lifetime, spare, template, memory, vmm, near, tenant, max_vms, max_mib)
  forget_the_expired()
  memory, max_vms, max_mib = tonumber(memory), tonumber(max_vms), tonumber(max_mib)
  local required = vmm == '' and 'any' or 'vmm:' .. vmm
  local totals = redis.call('HMGET', TOTALS, 'any', required, 'free', 'vms:' .. tenant, 'mib:' .. tenant)
  for i = 1, #totals do totals[i] = tonumber(totals[i]) or 0 end
  local workers, compatible, free, vms, mib = unpack(totals)
  if workers > 0 and compatible == 0 then return 'incompatible' end
  if max_mib > 0 and memory > max_mib then return 'larger than quota' end
  if max_vms > 0 and vms >= max_vms then return 'quota used up' end
  if free <= tonumber(spare) then return 'no room' end

  local function fits(figures)
    return amount(figures, 'free') > 0 and amount(figures, 'memory') >= memory and figures[required]
  end
  local name, worker
  if vmm == '' then
    name, worker = freest('ready:' .. template, fits)
  elseif fits(read(near).figures) then
    name, worker = near, read(near)
  end
  local warm = vmm == '' and name ~= nil
  if not name then name, worker = freest('has:' .. template, fits) end
  if not name then name, worker = freest(required, fits) end
  if not name then return 'no room' end

  if memory == 0 then memory = worker.figures.default end
  if max_mib > 0 and mib + memory > max_mib then
    return memory > max_mib and 'larger than quota' or 'quota used up'
  end
  local changes = {free = -1, memory = -memory, ['ready:' .. template] = warm and -1 or nil}
  if tenant ~= '' then changes['vms:' .. tenant], changes['mib:' .. tenant] = 1, memory end
  worker.claims[id] = {expires = now + lifetime, changes = changes}
  write(name, worker, add(add({}, worker.figures), changes))
  return {name, worker.instance}
end

function operations.statuses()
  forget_the_expired()
  return redis.call('HVALS', STATUSES)
end

return operations[ARGV[1]](unpack(ARGV, 2))
