-- The training input: sorting, word counts, trees, a matrix and string building.
local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
local Account = {}
Account.__index = Account
function Account:add(amount) self.balance = self.balance + amount end

math.randomseed(1)
local sum = 0
for _ = 1, tonumber(arg[1]) do
  local numbers, words, counts, account = {}, {}, {}, setmetatable({ balance = 0 }, Account)
  for i = 1, 20000 do numbers[i] = math.random(1000000) end
  table.sort(numbers, function(a, b) return a > b end)
  for i, number in ipairs(numbers) do words[#words + 1] = string.format("w%d", number % 997) .. (i % 3) end
  for word in table.concat(words, " "):gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end
  for word, count in pairs(counts) do account:add(count + #word:upper():sub(2) + word:byte(1)) end
  for i = 1, 300 do
    for j = 1, 300 do sum = sum + numbers[i] / (i + j) * 0.5 - (i * j) % 7 end
  end
  sum = sum + size(tree(13)) + fib(23) + account.balance
end
print(sum)
