-- Quarto loads jQuery and RequireJS from the web whenever a cell displays HTML, in case it is a
-- widget. A table needs neither, so they are left out unless the page has a script of its own.

local function is_loader(html)
  return html:find("jquery.min.js", 1, true) or html:find("require.min.js", 1, true)
end

function Pandoc(document)
  local scripted = false
  local function look(raw)
    scripted = scripted or raw.text:find("<script") ~= nil
  end
  document.blocks:walk({ RawBlock = look, RawInline = look })
  if scripted then
    return nil
  end
  return pandoc.Pandoc({}, document.meta):walk({
    RawBlock = function(raw)
      if is_loader(raw.text) then
        raw.text = raw.text
          :gsub('<script src="https://[^>]*></script>', "")
          :gsub("<script[^>]*>define%('jquery'.-</script>", "")
        return raw
      end
    end,
  }) .. pandoc.Pandoc(document.blocks)
end
