-- The measured input: a serializer, a tokenizer, a heap and a search.
local function encode(value)
  if type(value) ~= "table" then return type(value) == "string" and '"' .. value .. '"' or tostring(value) end
  local parts = {}
  for index, item in ipairs(value) do parts[index] = encode(item) end
  return "[" .. table.concat(parts, ",") .. "]"
end
local function document(depth, seed)
  if depth == 0 then return seed % 3 == 0 and seed or ("key" .. seed) end
  return { document(depth - 1, seed * 3 % 1009), document(depth - 1, seed + 7), document(depth - 1, seed + 1) }
end
local Heap = {}
Heap.__index = Heap
function Heap:push(item)
  local at = #self + 1
  while at > 1 and self[at // 2].key > item.key do self[at], at = self[at // 2], at // 2 end
  self[at] = item
end
local function queens(n, row, columns)
  if row > n then return 1 end
  local found = 0
  for column = 1, n do
    local is_free = true
    for other = 1, row - 1 do
      if columns[other] == column or math.abs(columns[other] - column) == row - other then is_free = false break end
    end
    if is_free then columns[row] = column found = found + queens(n, row + 1, columns) end
  end
  return found
end

local sum = 0
for round = 1, 4 do
  local heap, seen = setmetatable({}, Heap), {}
  for token in encode(document(9, round)):gmatch("[%a%d]+") do
    seen[token] = (seen[token] or 0) + 1
    heap:push({ key = #token * 1000 - seen[token], text = token:lower() })
  end
  sum = sum + heap[1].key + queens(8, 1, {})
end
print(sum)
