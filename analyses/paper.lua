-- On paper, folded code is left out, and printed output is not coloured as if it were code.

function CodeBlock(code)
  if code.attributes["code-fold"] == "true" then
    return {}
  end
  if #code.classes == 0 then
    local text = code.text:gsub('[\\"]', "\\%0"):gsub("\n", "\\n")
    return pandoc.RawBlock("typst", '#raw(block: true, "' .. text .. '")')
  end
end
