local template = ("%c"):rep(1e5)
while true do os.date(template, 0) end
